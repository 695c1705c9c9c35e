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
    assert root.attrib.items() >= {"tests": "4", "failures": "0", "skipped": "2"}.items()
    assert "It passes here, but `known-bad` says it fails." in root.find(".//system-out").text

    cli("matrix", script(body, "new"), script("import absent", "lost"), *flags, status=1)
    root = ElementTree.parse("out/junit.xml").getroot()
    (failure,) = root.findall("testsuite[@name='torch 2.8.0']/testcase[@name='new']/failure")
    assert failure.get("message") == "AssertionError: <b>|@a"
    assert root.get("errors") == "2"
    assert "]]>" in failure.text
    green, red = Path("summary.md").read_text().split("## torchbisect: ")[1:]
    assert green.startswith("Nothing new failed.")
    assert "| a\\|b | **pass !** | fail A |" in green
    assert red.startswith("1 new failure. 2 runs could not take place.")
    assert "- new on 2.8.0: AssertionError: \\<b\\>\\|@&#8203;a" in red


@pytest.fixture
def project(index, library, monkeypatch):
    """The current folder: a project whose test fails from 2.8 on, which is known of 2.8."""
    folder = library(
        {"tests/test_a.py": "import mylib\ndef test_it(): assert mylib.torch.release < (2, 8)"}
    )
    with (folder / "pyproject.toml").open("a") as file:
        file.write('[tool.torchbisect.run]\nknown-bad = [{torch = "==2.8.*", test = "test_it"}]')
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def tool(tmp_path):
    """Where the action looks for the command."""
    (tmp_path / "torchbisect" / "bin").mkdir(parents=True)
    return tmp_path / "torchbisect" / "bin" / "torchbisect"


@pytest.fixture
def arguments(tool, tmp_path):
    """Puts a program in the command's place that notes its arguments, for `cli` to run."""
    tool.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" > {tmp_path / 'arguments'}")
    tool.chmod(0o755)
    return lambda: (tmp_path / "arguments").read_text().splitlines()


def run_action(temporary, **inputs):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    (step,) = action["runs"]["steps"]
    inputs = {name: each["default"] for name, each in action["inputs"].items()} | inputs
    given = {
        name: inputs[value.split()[1].removeprefix("inputs.")]
        for name, value in step["env"].items()
    }
    given |= {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(temporary / "summary")}
    command = ["bash", "-e", "-c", step["run"]]
    return subprocess.run(command, env=os.environ | given, check=False).returncode


def test_the_action_fails_on_a_new_failure_and_leaves_its_reports(project, tool, tmp_path):
    tool.symlink_to(COMMAND)
    assert run_action(tmp_path, torch="2.9") == 1
    assert "1 new failure" in (tmp_path / "summary").read_text()
    assert "test_it" in (project / "torchbisect-report" / "grid.html").read_text()


def test_no_shell_reads_the_actions_command(arguments, tmp_path):
    assert run_action(tmp_path, command="pytest 'tests/$(exit 1)'") == 0
    assert arguments()[-3:] == ["--", "pytest", "tests/$(exit 1)"]


def test_the_example_noxfile_passes_with_a_known_failure(project, tool, arguments):
    shutil.copy(ROOT / "examples" / "noxfile.py", project)
    nox = [sys.executable, "-m", "nox", "-s", "torch_matrix", "--", "--torch", "2.8"]
    subprocess.run(
        nox, env=os.environ | {"PATH": f"{tool.parent}:{os.environ['PATH']}"}, check=True
    )
    assert "The headers list 1 failure as known." in cli(*arguments()).stdout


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
    assert done.stdout + done.stderr == ""
    assert done.returncode == 0
