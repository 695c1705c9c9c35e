"""Real torch 2.7.1 and 2.8.0, from the package index, in the user's cache."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.commands import cli_json

ROOT = Path(__file__).parent.parent


@pytest.mark.real_torch
def test_the_subclass_bug_bisects_to_2_8_0_and_2_7_1_compiled_nothing():
    flags = ["--good", "2.7", "--bad", "2.8", "--torch", "2.7,2.8", "--device", "cpu", "--steady"]
    answer = cli_json("bisect", "subclass_backward", *flags)
    (change,) = answer["changes"]
    before, after = change["before"], change["after"]
    assert (before["version"], before["commit"][:8], before["graphs"]) == ("2.7.1", "e2d141db", 0)
    assert (after["version"], after["commit"][:8], after["graphs"]) == ("2.8.0", "a1cb3cc0", 1)
    assert "guessed its metadata incorrectly" in after["signature"]
    assert "2.7.1 compiled no graph" in change["notes"][0]
    assert change["layer"] == "AOTAutograd"


@pytest.mark.real_torch
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_corpus_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    uv, copy, venv = find_uv_bin(), tmp_path / "copy", tmp_path / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".nox", ".venv", ".*_cache"))
    if source == "wheel":
        run(uv, "build", "--wheel", copy, "--out-dir", tmp_path / "dist")
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(*git, *arguments)
        package = f"git+{copy.as_uri()}"
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, "-c", ROOT / "constraints.txt", package)
    shutil.rmtree(copy)
    output = run(venv / "bin" / "torchbisect", "matrix", "scatter_reduce_control", "--torch", "2.8")
    assert "1 cell: 1 pass." in output
