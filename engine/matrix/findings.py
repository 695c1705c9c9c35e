"""What a grid of a suite's tests shows: one finding for each cause, and one pin."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torchbisect.engine.matrix.bug_letters import Bug, Bugs
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.failures.same_bug import same_cause
from torchbisect.runners.results.result import Outcome, Result


@dataclass
class Finding:
    """The failures of tests that have one cause."""

    bug: Bug | None  # None for timeouts
    everywhere: bool  # its tests fail on every build, so no upgrade is at fault
    cells: dict[Row, list[Cell]] = field(default_factory=dict)

    @property
    def example(self) -> tuple[Row, Cell]:
        """The quickest, which is the cheapest to bisect. It is on the first build that fails."""
        firsts = ((row, cells[0]) for row, cells in self.cells.items())
        return min(firsts, key=lambda pair: (pair[1].version, pair[1].result.seconds or 0))

    @property
    def versions(self) -> list[Version]:
        return sorted({cell.version for cells in self.cells.values() for cell in cells})

    @property
    def is_known(self) -> bool:
        return not any(c.is_new_failure for cells in self.cells.values() for c in cells)


def findings_of(grid: Grid) -> list[Finding]:
    """Those with the most tests come first."""
    bugs = Bugs(grid.cells)
    found: dict[tuple[Bug | None, bool], Finding] = {}
    for row in grid.rows:
        failing = [cell for cell in grid.cells_in(row) if cell.verdict is Verdict.BAD]
        for cell in failing if failing and failing[0].result.test_id else ():
            key = bugs.of(cell.result), _fails_everywhere(grid, row)
            found.setdefault(key, Finding(*key)).cells.setdefault(row, []).append(cell)
    return sorted(found.values(), key=lambda each: -len(each.cells))


def _fails_everywhere(grid: Grid, row: Row) -> bool:
    """One build shows nothing of that. The row of a file's collection is no exception."""
    ran = [cell for cell in grid.cells_in(row) if cell.verdict is not Verdict.UNKNOWN]
    return len(ran) > 1 and all(cell.verdict is Verdict.BAD for cell in ran)


def working_and_failing(grid: Grid) -> tuple[set[Version], set[Version]]:
    """The builds on which the whole suite works, apart from tests that work on none."""
    failing = {v for each in findings_of(grid) if not each.everywhere for v in each.versions}
    ran = {cell.version for cell in grid.cells if cell.is_a_test_that_ran}
    unclear = {cell.version for cell in grid.cells if cell.result.outcome is Outcome.ERROR}
    return ran - failing - unclear, failing


def nearest_pass(grid: Grid, row: Row, version: Version) -> Version | None:
    """The last build before this one on which the test passes, or else the first after it."""
    passing = [cell.version for cell in grid.cells_in(row) if cell.verdict is Verdict.GOOD]
    return max((v for v in passing if v < version), default=min(passing, default=None))


def one_test_of_each(good: Sequence[Result], bad: Sequence[Result]) -> list[str]:
    """Of the tests that pass in the first run of a suite and fail in the second, one per cause."""
    passed = {each.test_id for each in good if each.outcome is Outcome.PASS}
    chosen: list[Result] = []
    for result in sorted(bad, key=lambda each: each.seconds or 0):
        if (failure := result.failure) and result.test_id in passed:
            is_known = any(each.failure and same_cause(each.failure, failure) for each in chosen)
            chosen += [result] * (not is_known)
    return [str(each.test_id) for each in chosen]


def findings_json(grid: Grid) -> list[dict[str, object]]:
    return [
        {
            "signature": each.example[1].result.signature,
            "tests": [cells[0].result.test_id for cells in each.cells.values()],
            "versions": list(map(str, each.versions)),
            "on_every_build": each.everywhere,
        }
        for each in findings_of(grid)
    ]
