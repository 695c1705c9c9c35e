"""What happens after the last line of a script is part of its run."""

import pytest

from tests.support.commands import cli_json
from tests.support.wheels import torch_wheel

HANDLE = """\
import torch
from torch.ops import op
class Handle:
    def __del__(self):
        op()
"""


@pytest.fixture(autouse=True)
def _two_releases(empty_index):
    for version, body in [("2.7.0", "pass"), ("2.8.0", "string_at(0)")]:
        ops = f"from ctypes import string_at\ndef op():\n    {body}\n"
        empty_index.add(torch_wheel(version, files={"torch/ops.py": ops}))


def test_a_crash_in_pythons_shutdown_is_a_crash(script):
    """A matrix runs warm only where repros share a server."""
    holders = {"own": "handle", "librarys": "torch.handle"}
    paths = [script(f"{HANDLE}{holder} = Handle()", name) for name, holder in holders.items()]
    grid = cli_json("matrix", *paths, "--torch", "2.7,2.8", status=None)
    assert [cell["outcome"] for cell in grid["cells"]] == ["pass", "crash"] * 2


def test_its_lines_are_found(script):
    path = script(f"{HANDLE}handle = Handle()")
    answer = cli_json("bisect", path, "--good=2.7", "--bad=2.8", "--steady", "--until=lines")
    assert [lines["file"] for lines in answer["changes"][0]["lines"]] == ["torch/ops.py"]
