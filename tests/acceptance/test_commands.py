"""`shrink`, `workaround` and `triage` on real torch. Each result is checked by a plain run."""

from pathlib import Path

import pytest

from tests.acceptance.test_cases import CASES
from tests.support.commands import cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

ENDS = ["--good", "2.7.1", "--bad", "2.8.0", "--only", "--device", "cpu"]
REPORT = """\
The norm has the wrong shape. It works on torch 2.7.1, and fails on torch 2.8.0.

```python
{code}
```
"""


def outcomes_of(path):
    flags = "--torch", "2.7.1,2.8.0", "--cold", "--fresh", "--device", "cpu"
    return [cell["outcome"] for cell in cli_json("matrix", path, *flags, status=None)["cells"]]


def test_a_program_of_a_hundred_lines_shrinks_to_a_script_that_still_differs():
    shrunk = cli_json("shrink", CASES / "padded" / "norm_negative_dim_wrong_shape.py", *ENDS)
    assert shrunk["lines_before"] > 80
    assert shrunk["lines_after"] <= 15
    assert outcomes_of(shrunk["path"]) == ["pass", "fail"]


def test_a_workaround_makes_the_repro_pass_on_the_bad_release():
    found = cli_json("workaround", CASES / "vector_norm_out_single_element.py", *ENDS)
    best = found["workarounds"][0]
    assert best["kind"] == "patch"
    Path("mended.py").write_text(best["repro"])
    assert outcomes_of("mended.py") == ["pass", "pass"]


def test_a_report_becomes_a_folder_with_its_cause_a_small_repro_and_a_workaround():
    code = (CASES / "norm_negative_dim_wrong_shape.py").read_text()
    Path("report.md").write_text(REPORT.format(code=code))
    found = cli_json("triage", "report.md", "--torch", "2.7.1,2.8.0", "--only", "--device", "cpu")
    folder = Path(found["folder"])
    assert found["stopped"] is None
    assert found["bisection"]["summary"].startswith("torch 2.8.0 broke report.")
    assert "vector_norm" in (folder / "issue.md").read_text()
    assert (folder / "workaround.py").exists()
    assert outcomes_of(folder / "small_repro.py") == ["pass", "fail"]
