"""Deprecation warnings that a build raises and the build before it did not."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.failures.noise import denoise


def new_warnings(oldest_first: Sequence[Cell]) -> Iterator[tuple[Cell, str]]:
    """A run that failed may have stopped before a warning, so only a pass shows that it is new."""
    recorded = [cell for cell in oldest_first if cell.result.measurements]
    seen: set[str] = set()
    has_passed = False
    for before, cell in pairwise(recorded):
        assert before.result.measurements
        assert cell.result.measurements
        seen |= set(map(_gist, before.result.measurements.warnings))
        has_passed |= before.verdict is Verdict.GOOD
        for text in cell.result.measurements.warnings if has_passed else ():
            if _gist(text) not in seen:
                yield cell, text


def _gist(text: str) -> str:
    """Drop a warning's category and numbers, since a release may postpone the removal."""
    return re.sub(r"[\d.]+", "", denoise(text.partition(": ")[2]))
