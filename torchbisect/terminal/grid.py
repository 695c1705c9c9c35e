"""Print a grid, with its legend and lists of its changes and failures."""

import statistics
from collections.abc import Iterator

from packaging.version import Version
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from torchbisect.engine.answers import differences
from torchbisect.engine.answers.ci import UNEXPECTED_PASS, grid_headline
from torchbisect.engine.checks.changes import compile_remark
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.matrix.bug_letters import Bugs
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.runners.common.words import counted
from torchbisect.runners.results.result import Outcome, Result
from torchbisect.terminal.output import diff_lines, plain, table

OUTCOME_STYLES = {
    Outcome.PASS: "green",
    Outcome.FAIL: "red",
    Outcome.CRASH: "red",
    Outcome.TIMEOUT: "red",
    Outcome.SKIP: "dim",
    Outcome.ERROR: "bold magenta",
}
DIRECTION_STYLES = {
    Direction.REGRESSION: "red",
    Direction.FIX: "green",
    Direction.CHANGED: "yellow",
}
_BUG_STYLES = ("red", "yellow", "magenta", "cyan", "blue")
_CELL_WIDTH = len("timeout !")


def _mark(bugs: Bugs, result: Result) -> Text:
    """The outcome, and for a failure the letter of its bug."""
    if bug := bugs.of(result):
        return plain(f"{result.outcome} {bug.letter}", _BUG_STYLES[bug.number % len(_BUG_STYLES)])
    return plain(result.outcome + "*" * result.compiled_nothing, OUTCOME_STYLES[result.outcome])


class GridView:
    """Reads the grid each time it is drawn, and splits it where it is too wide for the terminal."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._bugs = Bugs(grid.cells)
        self._cells_seen = len(grid.filled)

    def __rich_console__(
        self, _console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        grid = self._grid
        if self._cells_seen != len(grid.filled):
            self._cells_seen, self._bugs = len(grid.filled), Bugs(grid.cells)
        names = min(max(len(str(row)) for row in grid.rows), options.max_width // 2)
        column = max(_CELL_WIDTH, *(len(str(version)) for version in grid.versions)) + 3
        step = max(1, (options.max_width - names) // column)
        for start in range(0, len(grid.versions), step):
            versions = grid.versions[start : start + step]
            rows = [[plain(str(row)), *(self._mark(row, v) for v in versions)] for row in grid.rows]
            yield table(["torch", *map(str, versions)], rows)
            yield Text()

    def _mark(self, row: Row, version: Version) -> Text:
        cell = self._grid.filled.get((row, version))
        if cell is None:
            return plain("..." if (row, version) in self._grid.running else "-", "dim")
        mark = _mark(self._bugs, cell.result)
        if cell.is_new_failure or cell.is_unexpected_pass:
            mark.append(" !").stylize("bold reverse")
        return mark


def render_matrix(grid: Grid, *, is_one_page: bool = False) -> list[RenderableType]:
    headline = "On this page of the grid: " * is_one_page + grid_headline(grid)
    return [plain(headline, "bold"), Text(), *render_table(grid), *render_findings(grid)]


def render_table(grid: Grid) -> list[RenderableType]:
    bugs = Bugs(grid.cells)
    parts: list[RenderableType] = [GridView(grid)]
    parts += [_mark(bugs, bug.first) + plain(f"  {signature}") for bug, signature in bugs.legend()]
    if any(cell.result.compiled_nothing for cell in grid.cells):
        parts.append(
            plain("pass*", "green") + plain("   it passes, but torch.compile compiled no graph")
        )
    if any(cell.is_new_failure or cell.is_unexpected_pass for cell in grid.cells):
        meaning = "a new failure, or a pass where the repro's header expects a failure (known-bad)"
        parts.append(plain("!", "bold reverse") + plain(f"       {meaning}"))
    return [*parts, Text()] if len(parts) > 1 else parts


def render_findings(grid: Grid) -> list[RenderableType]:
    bugs = Bugs(grid.cells)
    changes = []
    for row in grid.rows:
        for change in grid.changes_in(row):
            before, after = (end.conditions.build.version for end in (change.before, change.after))
            line = plain(f"{row}: ") + plain(change.direction, DIRECTION_STYLES[change.direction])
            line += plain(f" from {before} (") + _mark(bugs, change.before)
            changes.append(line + plain(f") to {after} (") + _mark(bugs, change.after) + plain(")"))
            if remark := compile_remark(change.before, change.after):
                changes.append(plain(f"  {remark}", "dim"))
    sections = {
        "Changes": changes,
        **other_sections(grid),
        "New failures": _listed(grid, [c for c in grid.cells if c.is_new_failure]),
        "Skipped": _listed(grid, [c for c in grid.cells if c.result.outcome is Outcome.SKIP]),
        "Errors": _listed(grid, [c for c in grid.cells if c.result.outcome is Outcome.ERROR]),
    }
    return [*render_sections(sections), plain(totals(grid))]


def other_sections(grid: Grid) -> dict[str, list[Text]]:
    """Those about cells that pass."""
    return {
        "Differences between passing builds": _differences(grid),
        "Not compared": list(map(plain, grid.undecided)),
        "New deprecation warnings": [
            plain(f"{r} from {v} on: {text}") for r, v, text in grid.warnings
        ],
        "Unexpected passes": _listed(grid, [c for c in grid.cells if c.is_unexpected_pass]),
    }


def render_sections(sections: dict[str, list[Text]]) -> list[RenderableType]:
    parts: list[RenderableType] = []
    for title, lines in sections.items():
        if lines:
            parts += [plain(title, "bold"), *(plain("  ") + line for line in lines), Text()]
    return parts


def _differences(grid: Grid) -> list[Text]:
    lines = []
    for each in grid.differences:
        lines.append(plain(differences.sentence(each), "red" if each.fails else ""))
        lines += diff_lines(each.evidence.difference) if each.evidence.difference else []
    for series in grid.series:
        middles = {str(v): statistics.median(values) for v, values in series.values.items()}
        lines.append(plain(f"{series.row}, {series.quantity}:"))
        lines += [plain(f"  {bar}") for bar in differences.bars(series.quantity, middles)]
    return lines


def _listed(grid: Grid, cells: list[Cell]) -> list[Text]:
    """One line for each signature, with all the cells that have it."""
    places: dict[str, dict[Row, list[str]]] = {}
    cell_ids = set(map(id, cells))
    for row in grid.rows:
        for cell in grid.cells_in(row):
            if id(cell) in cell_ids:
                signature = cell.result.signature or UNEXPECTED_PASS
                places.setdefault(signature, {}).setdefault(row, []).append(str(cell.version))
    return [
        plain(
            "; ".join(f"{row} on {', '.join(versions)}" for row, versions in rows.items())
            + f": {signature}"
        )
        for signature, rows in places.items()
    ]


def totals(grid: Grid) -> str:
    outcomes = [cell.result.outcome for cell in grid.cells]
    counts = ", ".join(
        f"{outcomes.count(outcome)} {outcome}" for outcome in Outcome if outcome in outcomes
    )
    ran = sum(not cell.cached and cell.result.seconds is not None for cell in grid.cells)
    stored = sum(cell.cached for cell in grid.cells)
    rest = len(outcomes) - ran - stored
    sources = f"{ran} run now, {stored} from the store" + f", {rest} not run" * bool(rest)
    hint = (
        " For a log: torchbisect show REPRO VERSION" if any(o.is_failure for o in outcomes) else ""
    )
    return f"{counted(len(outcomes), 'cell')}: {counts}. {sources}.{hint}"
