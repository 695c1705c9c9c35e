"""Two results side by side."""

import difflib
import itertools
import re
from dataclasses import dataclass

from torchbisect.runners.failures.noise import denoise, printable
from torchbisect.runners.results.result import Result

_HEAD, _TAIL = 300, 900  # lines; a diff's cost grows with their square
_INSTALL = re.compile(r'(?<=")/[^"\n]*/site-packages/')  # each environment has its own


@dataclass(frozen=True)
class ComparedLine:
    left: str | None
    right: str | None
    differs: bool
    name: str = ""


def compare_packages(left: Result, right: Result) -> list[ComparedLine]:
    """Pair the packages of two results. Those that differ come first, with NVIDIA's last."""
    old, new = (
        each.conditions.environment.packages if each.conditions.environment else {}
        for each in (left, right)
    )
    pairs = [
        ComparedLine(old.get(n), new.get(n), old.get(n) != new.get(n), n) for n in sorted(old | new)
    ]
    return sorted(
        pairs, key=lambda pair: (not pair.differs, pair.name.startswith(("nvidia", "cuda")))
    )


def compare_logs(left: Result, right: Result) -> list[ComparedLine]:
    """Lines that differ only in addresses, temporary paths and the like count as the same."""
    old, new = _lines(left.log), _lines(right.log)
    matcher = difflib.SequenceMatcher(None, list(map(denoise, old)), list(map(denoise, new)))
    return [
        ComparedLine(a, b, tag != "equal")
        for tag, i, j, k, m in matcher.get_opcodes()
        for a, b in itertools.zip_longest(old[i:j], new[k:m])
    ]


def _lines(log: str) -> list[str]:
    lines = _INSTALL.sub("…/", printable(log)).splitlines()
    if (left_out := len(lines) - _HEAD - _TAIL) <= 0:
        return lines
    return [*lines[:_HEAD], f"[{left_out} lines are not shown]", *lines[-_TAIL:]]
