"""What the command imports before it does anything."""

import re
import subprocess
import sys

import pytest

from tests.support.commands import cli


def start(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "torchbisect", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, set(re.findall(r"(?m)\| +([\w.]+)$", done.stderr))


def test_the_list_of_commands_loads_nothing_of_the_engine():
    output, imported = start("--help")
    assert "bisect" in output
    assert "typer" in imported
    assert imported.isdisjoint({"torchbisect.runners", "torchbisect.engine", "pydantic"})


@pytest.mark.parametrize("command", ["matrix", "bisect"])
def test_the_help_of_a_command_loads_no_database_and_no_docker(command):
    output, imported = start(command, "--help")
    assert "--exclude-newer" in output
    assert "torchbisect.runners" in imported
    assert imported.isdisjoint({"sqlalchemy", "docker"})


def test_a_shell_completes_the_flags_of_a_command(monkeypatch):
    monkeypatch.setenv("_TORCHBISECT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "torchbisect bisect --stea")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli().stdout.split() == ["--steady"]
