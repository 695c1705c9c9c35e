"""What happens after the last line of a script is part of its run."""

import pytest

from tests.support.commands import cli_json

FINALIZED = """\
import ctypes, torch
class Handle:
    def __del__(self, read=ctypes.string_at, is_broken=torch.release >= (2, 8)):
        if is_broken:
            read(0)
"""


@pytest.mark.parametrize("holder", ["handle", "torch.handle"])
def test_a_crash_in_pythons_shutdown_is_a_crash(index, script, holder):
    path = script(f"{FINALIZED}{holder} = Handle()")
    grid = cli_json("matrix", path, "--torch", "2.7,2.8", status=None)
    assert [cell["outcome"] for cell in grid["cells"]] == ["pass", "crash"]
