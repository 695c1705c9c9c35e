"""The numbers of the system calls, against the kernel's own headers."""

import re
from pathlib import Path

import pytest

from torchbisect.runners.probe.sandbox.calls import NUMBERS

HEADERS = ["x86_64-linux-gnu/asm/unistd_64.h", "asm-generic/unistd.h"]
_SAME_EVERYWHERE = 424  # newer calls have one number on all processors, and headers may lack them


@pytest.mark.parametrize("column", [0, 1])
def test_each_call_has_the_kernels_number(column):
    header = Path("/usr/include", HEADERS[column])
    if not header.exists():
        pytest.skip(f"there is no {header}")
    defined = re.findall(r"(?m)^#define __NR(?:3264)?_(\w+)\s+(\d+)", header.read_text())
    known = {name: int(number) for name, number in defined}
    for name, numbers in NUMBERS.items():
        if name in known or numbers[0] < _SAME_EVERYWHERE:
            assert numbers[column] == known.get(name), name
