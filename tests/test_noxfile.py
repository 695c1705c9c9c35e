import json
import subprocess
import sys
from pathlib import Path

from tests.support.commands import cli
from tests.support.wheels import torch_wheel

NOXFILE = Path(__file__).parent.parent / "noxfile.py"


def sessions():
    command = [
        sys.executable,
        "-m",
        "nox",
        "--noxfile",
        NOXFILE,
        "--list",
        "--json",
        "-k",
        "not nothing",
    ]
    return {each["session"] for each in json.loads(subprocess.check_output(command))}


def test_nox_lists_a_session_for_each_release_without_asking_an_index(index):
    named = {"matrix", "nightly", "images", "local_base", "release(2.7.1)", "release(2.8.0)"}
    assert named <= sessions()
    assert index.requests == []
    index.add(torch_wheel("2.99.0"))
    cli("builds", "--torch", "latest")
    assert "release(2.99.0)" in sessions()
