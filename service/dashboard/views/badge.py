"""The badge of a repro."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, islice

from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import RowDifference
from torchbisect.engine.search.verdict import Verdict

_GREEN, _RED, _GREY = "#1a7f37", "#cf222e", "#656d76"
_WORSE = {"time": "became slower", "memory": "memory grew"}
_LONGEST_LABEL = 40
_MOST_BUILDS = 40  # to look through for a row without `--with`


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


def badge(name: str, newest_first: Iterable[Cell], differences: Iterable[RowDifference]) -> Badge:
    """Make the badge for the newest build with a verdict. Any bad row without `--with` fails it."""
    label = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
    judged = (cell for cell in newest_first if cell.verdict is not Verdict.UNKNOWN)
    cells: list[Cell] = []
    for _, group in islice(groupby(judged, lambda cell: cell.version), _MOST_BUILDS):
        of_build = list(group)
        if plain := [cell for cell in of_build if not cell.result.conditions.with_]:
            cells = plain
            break
        cells = cells or of_build
    if not cells:
        return Badge(label, "not run", _GREY)
    newest = cells[0].version
    if any(cell.fails for cell in cells):
        return Badge(label, f"fails on torch {newest}", _RED)
    for found in _last_of_each_check(differences):
        if found.after <= newest and not found.is_improvement:
            what = _WORSE.get(found.evidence.check, f"{found.evidence.check} changed")
            return Badge(label, f"{what} in torch {found.after}", _RED)
    if any(cell.flaky for cell in cells):
        return Badge(label, f"flaky on torch {newest}", _RED)
    return Badge(label, f"passes on torch {newest}", _GREEN)


def _last_of_each_check(differences: Iterable[RowDifference]) -> list[RowDifference]:
    ordered = sorted(differences, key=lambda each: each.after)
    last = {(each.row, each.evidence.check): each for each in ordered if not each.row.with_}
    return sorted(last.values(), key=lambda each: each.after, reverse=True)
