"""Ten real regressions and fixes, on the releases around their changes."""

import json
from pathlib import Path

import pytest

from tests.support.commands import cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

CASES = Path(__file__).parent.parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
RELEASES = ["2.5.1", "2.6.0", "2.7.1", "2.8.0", "2.9.1", "2.13.0"]


def test_the_cases_give_their_observed_outcomes_and_no_rewording_is_a_change():
    flags = ["--torch", ",".join(RELEASES), "--timeout", "120", "--device", "cpu"]
    grid = cli_json("matrix", CASES, *flags, status=1)
    assert len(grid["cells"]) == len(EXPECTED) * len(RELEASES)
    for cell in grid["cells"]:
        outcome, _, said = EXPECTED[cell["repro"]]["observed"][cell["version"]].partition(": ")
        assert cell["outcome"] == outcome, cell
        assert (cell["signature"] or "").startswith(said.partition(":")[0].rpartition(".")[2]), cell
    changed = [
        (c["repro"], c["before"], c["after"])
        for c in grid["changes"]
        if c["direction"] == "changed"
    ]
    assert changed == [("cond_slices_two_causes", "2.7.1", "2.8.0")]


def bisected(name, *flags):
    flags = ["--device", "cpu", "--until", "commit", *flags]
    answer = cli_json("bisect", CASES / f"{name}.py", *flags)
    pairs = [
        (c["direction"], c["before"]["version"], c["after"]["version"]) for c in answer["changes"]
    ]
    return answer["changes"], pairs


def test_another_bug_before_the_bad_end_makes_the_pair_changed():
    changes, pairs = bisected("cond_slices_two_causes", "--bad", "2.8.0")
    assert pairs[0] == ("changed", "2.7.1", "2.8.0")
    assert changes[0]["last_pass"] == "2.6.0"


@pytest.fixture
def _every_release():
    """One pass for both bisections, since the cache cannot hold all releases at once."""
    names = ("vector_norm_out_single_element", "export_guard_fn_name_error")
    cli_json(
        "matrix",
        *(CASES / f"{name}.py" for name in names),
        "--torch",
        "2.2..latest",
        "--device",
        "cpu",
        status=1,
    )


@pytest.mark.usefixtures("_every_release")
def test_with_no_bounds_a_regression_and_its_fix_are_both_found():
    _, (regression, fix) = bisected("vector_norm_out_single_element")
    assert regression == ("regression", "2.7.1", "2.8.0")
    assert fix[:2] == ("fix", "2.8.0")


@pytest.mark.usefixtures("_every_release")
def test_a_missing_api_of_old_releases_is_not_taken_for_the_bug():
    changes, _ = bisected("export_guard_fn_name_error")
    (regression,) = (change for change in changes if change["direction"] == "regression")
    assert regression["last_pass"] == "2.8.0"
    assert regression["after"]["version"][:3] == "2.9"
    assert regression["after"]["signature"].startswith("NameError")
