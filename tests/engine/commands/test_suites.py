import re

from tests.support.commands import cli, cli_json
from tests.support.wheels import torch_wheel

OPS = "def op():\n    {}\n\n\ndef other():\n    {}\n"
TESTS = """\
import pytest
from torch.ops import op, other

@pytest.mark.parametrize("n", range(20))
def test_plain(n):
    op()

def test_wrapped():
    try:
        op()
    except RuntimeError:
        raise ValueError("the solver stopped") from None

def test_other():
    other()

def test_never_worked():
    assert 1 == 2

def test_fine():
    pass
"""


def test_one_cause_is_one_finding_with_one_pin_and_one_bisection(empty_index, library, serve):
    broken = OPS.format("raise RuntimeError('wrong metadata')", "raise KeyError('size')")
    for version in ("2.5.0", "2.6.0", "2.7.0", "2.8.0"):
        ops = broken if version == "2.7.0" else OPS.format("pass", "pass")
        empty_index.add(torch_wheel(version, files={"torch/ops.py": ops}))
    project = "--project", library({"tests/test_ops.py": TESTS})

    lines = cli("matrix", *project, "--torch", "2.6..2.8", status=1).stdout.strip().split("\n")
    assert (
        lines[0] == "22 new failures on torch 2.7.0, from 2 causes. 1 test failed on every build."
    )
    assert lines[2] == "  Pin          torch>=2.6.0,!=2.7.*"
    assert lines[3] == "  Run on       2.6.0, 2.7.0, 2.8.0"
    assert len(lines) <= 24
    assert sum("--good 2.6.0 --bad 2.7.0 --test" in line for line in lines) == 2
    findings = cli_json("matrix", *project, "--torch", "2.6..2.8", status=1)["findings"]
    counts = sorted((len(each["tests"]), each["on_every_build"]) for each in findings)
    assert counts == [(1, False), (1, True), (21, False)]

    assert set(re.findall(r"torch&gt;=[\d.,!=*]+", serve("--no-worker").get("/repros/mylib"))) == {
        "torch&gt;=2.6.0,!=2.7.*"
    }

    flags = "--good", "2.6", "--bad", "2.7", "--steady", "--until", "release"
    changes = cli_json("bisect", *project, *flags)["changes"]
    assert len(changes) == 2
    assert changes[1]["repro"] == "mylib::tests/test_ops.py::test_other"


def test_a_project_in_which_no_test_ran_exits_3_and_says_why_first(index, library, script):
    folder = library({"test_all.py": "import pytest\ndef test_one():\n    pytest.skip('no data')"})
    said = cli("matrix", "--project", folder, "--torch", "2.7", status=3).stdout
    assert said.startswith("No test ran on any build: skipped: no data")
    said = cli("matrix", script("raise SystemExit(125)"), "--torch", "2.7").stdout
    assert said.startswith("Every repro was skipped")
