"""The badge of a repro."""

import unicodedata
from dataclasses import dataclass

from service.matrix.grid import Grid
from service.search.verdict import Verdict

_GREEN, _RED, _GREY = "#1a7f37", "#cf222e", "#656d76"
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Badge:
    label: str
    message: str
    colour: str

    @property
    def widths(self) -> list[int]:
        """In pixels, of a monospaced font."""
        return [
            12 + sum(13 if unicodedata.east_asian_width(c) in "WF" else 7 for c in text)
            for text in (self.label, self.message)
        ]


def badge(name: str, grid: Grid) -> Badge:
    """Make the badge for the newest build with a verdict. Any bad row without `--with` fails it."""
    label = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
    cells = [cell for cell in grid.cells if cell.verdict is not Verdict.UNKNOWN]
    cells = [cell for cell in cells if not cell.result.conditions.with_] or cells
    if not cells:
        return Badge(label, "not run", _GREY)
    newest = max(cell.version for cell in cells)
    if any(cell.verdict is Verdict.BAD for cell in cells if cell.version == newest):
        return Badge(label, f"fails on torch {newest}", _RED)
    if any(cell.flaky for cell in cells if cell.version == newest):
        return Badge(label, f"flaky on torch {newest}", _RED)
    return Badge(label, f"passes on torch {newest}", _GREEN)
