"""What a project's CI gets."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.commands import cli

ROOT = Path(__file__).parents[3]
COMMAND = Path(sys.executable).with_name("torchbisect")


def test_known_failures_are_green_new_ones_red_and_unexpected_passes_announced(index, script):
    body = "import torch\nprint('\\x1b[1m\\x00\\uffff]]>')\nassert torch.release < (2, 8), '<b>|@a'"
    known, early = (
        script(body, "known", options='known-bad = ">=2.8"'),
        script(body, "a|b", options='known-bad = "*"'),
    )
    flags = ["--torch", "2.7,2.8", "--junit", "out/junit.xml", "--summary", "summary.md"]
    assert "Unexpected passes" in cli("matrix", known, early, *flags).stdout
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["4", "0", "2"]
    assert "It passes here, but `known-bad` says it fails." in root.find(".//system-out").text

    cli("matrix", script(body, "new"), script("import absent", "lost"), *flags, status=1)
    root = ElementTree.parse("out/junit.xml").getroot()
    (failure,) = root.findall("testsuite[@name='torch 2.8.0']/testcase[@name='new']/failure")
    assert (failure.get("message"), root.get("errors")) == ("AssertionError: <b>|@a", "2")
    assert "]]>" in failure.text
    green, red = Path("summary.md").read_text().split("## torchbisect: ")[1:]
    assert green.startswith("Nothing new failed.")
    assert "| a\\|b | **pass !** | fail A |" in green
    assert red.startswith("1 new failure. 2 runs could not take place.")
    assert "- new on 2.8.0: AssertionError: \\<b\\>\\|@&#8203;a" in red


@pytest.mark.acceptance
def test_the_action_and_the_noxfile_run_a_projects_tests(index, library, tmp_path):
    folder = library(
        {"tests/test_a.py": "import mylib\ndef test_it(): assert mylib.torch.release < (2, 8)"}
    )
    with (folder / "pyproject.toml").open("a") as file:
        file.write('[tool.torchbisect.run]\nknown-bad = [{torch = "==2.8.*", test = "test_it"}]')
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    (step,) = action["runs"]["steps"]
    (tmp_path / "torchbisect" / "bin").mkdir(parents=True)
    (tmp_path / "torchbisect" / "bin" / "torchbisect").symlink_to(COMMAND)

    def run(**inputs):
        inputs = {name: each["default"] for name, each in action["inputs"].items()} | inputs
        given = {
            name: inputs[value.split()[1].removeprefix("inputs.")]
            for name, value in step["env"].items()
        }
        given |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
        command = ["bash", "-e", "-c", step["run"]]
        return subprocess.run(command, cwd=folder, env=os.environ | given, check=False).returncode

    assert run(torch="2.8", command="pytest 'tests/$(exit 1)'") == 3
    assert (run(torch="2.8"), run(torch="2.9")) == (0, 1)
    assert "1 new failure" in (tmp_path / "summary").read_text()
    assert "test_it" in (folder / "torchbisect-report" / "grid.html").read_text()
    shutil.copy(ROOT / "examples" / "noxfile.py", folder)
    nox = [sys.executable, "-m", "nox", "-s", "torch_matrix", "--", "--torch", "2.7"]
    path = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    assert b"1 pass" in subprocess.check_output(nox, cwd=folder, env=os.environ | path)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_action_and_the_example_pass_actionlint():
    """As a local action, so that its own file and the inputs given to it are checked too."""
    example = (ROOT / "examples" / "torch-matrix.yml").read_text()
    Path(".github/workflows").mkdir(parents=True)
    Path(".github/workflows/a.yml").write_text(example)
    Path(".github/workflows/b.yml").write_text(example.replace("OWNER/torchbisect@main", "./"))
    shutil.copy(ROOT / "action.yml", ".")
    subprocess.run(["git", "init", "-q"], check=True)
    done = subprocess.run(["actionlint"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
