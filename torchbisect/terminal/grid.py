"""Draw a grid and its legend."""

from collections.abc import Iterator

from packaging.version import Version
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from torchbisect.engine.answers.matrix import cell_mark, mark_of
from torchbisect.engine.matrix.bug_letters import Bugs
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference
from torchbisect.runners.results.result import Result
from torchbisect.terminal.document import STYLES
from torchbisect.terminal.output import plain, table

_BUG_STYLES = ("red", "yellow", "magenta", "cyan", "blue")
_CELL_WIDTH = len("timeout !")
_MOST_TESTS = 12


def _mark(bugs: Bugs, result: Result) -> Text:
    bug = bugs.of(result)
    style = _BUG_STYLES[bug.number % len(_BUG_STYLES)] if bug else STYLES[result.outcome]
    return plain(mark_of(bugs, result), style)


def _style_of(difference: RowDifference | None) -> str:
    if difference and difference.is_improvement:
        return "cyan"
    return "red" if difference and difference.fails else "yellow"


class GridView:
    """Reads the grid each time it is drawn, and splits it where it is too wide for the terminal."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._bugs = Bugs(grid.cells)
        self._cells_seen = len(grid.filled)
        self._differing = grid.differing

    def __rich_console__(
        self, _console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        grid = self._grid
        if not grid.rows:
            return
        if self._cells_seen != len(grid.filled):
            self._cells_seen, self._bugs = len(grid.filled), Bugs(grid.cells)
        names = min(max(len(str(row)) for row in grid.rows), options.max_width // 2)
        column = max(_CELL_WIDTH, *(len(str(version)) for version in grid.versions)) + 3
        step = max(1, (options.max_width - names) // column)
        for start in range(0, len(grid.versions), step):
            versions = grid.versions[start : start + step]
            rows = [[plain(str(row)), *(self._mark(row, v) for v in versions)] for row in grid.rows]
            if start:
                yield Text()
            yield table(["torch", *map(str, versions)], rows)

    def _mark(self, row: Row, version: Version) -> Text:
        cell = self._grid.filled.get((row, version))
        if cell is None:
            return plain("..." if (row, version) in self._grid.running else "-", "dim")
        mark = _mark(self._bugs, cell.result)
        difference = self._differing.get((row, version))
        if difference or cell.is_flaky_test:
            mark = plain(cell_mark(self._bugs, cell, difference), _style_of(difference))
        if cell.is_new_failure or cell.is_unexpected_pass or (difference and difference.fails):
            mark.append(" !").stylize("bold reverse")
        return mark


def draw_grid(grid: Grid) -> list[RenderableType]:
    if not grid.cells:
        return []
    if grid.is_suite and len(grid.rows) > _MOST_TESTS:
        return [plain("For a row of each test, add --json or --html FILE.")]
    bugs = Bugs(grid.cells)
    parts: list[RenderableType] = []
    parts += [_mark(bugs, bug.first) + plain(f"  {signature}") for bug, signature in bugs.legend()]
    if any(cell.result.compiled_nothing for cell in grid.cells):
        parts.append(
            plain("pass*", "green") + plain("   it passes, but torch.compile compiled no graph")
        )
    for each in {each.word: each for each in grid.differing.values()}.values():
        meaning = f"  it passes, but its {each.evidence.check} has changed"
        parts.append(plain(each.word, _style_of(each)) + plain(meaning))
    if any(cell.is_new_failure or cell.is_unexpected_pass for cell in grid.cells):
        meaning = "a new failure, or a pass where the repro's header expects a failure (known-bad)"
        parts.append(plain("!", "bold reverse") + plain(f"       {meaning}"))
    return [GridView(grid), Text(), *parts] if parts else [GridView(grid)]
