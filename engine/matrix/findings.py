"""What a grid of a suite's tests shows: the builds that work, and the tests to bisect."""

from collections.abc import Sequence

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.failures.same_bug import Strictness, same_bug
from torchbisect.runners.results.result import Outcome, Result


def working_and_failing(grid: Grid) -> tuple[set[Version], set[Version]]:
    """Return the builds on which the whole suite works, apart from tests that work on none.

    At least one test must pass there every time.
    """
    failing = {v for each in grid.findings if not each.everywhere for v in each.versions}
    ran = {cell.version for cell in grid.cells if cell.is_a_test_that_ran and _passes(cell)}
    unclear = {cell.version for cell in grid.cells if cell.result.outcome is Outcome.ERROR}
    return ran - failing - unclear, failing


def _passes(cell: Cell) -> bool:
    return cell.verdict is Verdict.GOOD and not cell.flaky


def nearest_pass(grid: Grid, row: Row, version: Version) -> Version | None:
    """Return the last earlier build on which the test passes, or else the first later one."""
    passing = [cell.version for cell in grid.cells_in(row) if cell.verdict is Verdict.GOOD]
    return max((v for v in passing if v < version), default=min(passing, default=None))


def one_test_of_each(good: Sequence[Result], bad: Sequence[Result]) -> list[str]:
    """Of the tests that pass in the first run of a suite and fail in the second, one per cause."""
    passed = {each.test_id for each in good if each.outcome is Outcome.PASS}
    chosen: list[Result] = []
    for result in sorted(bad, key=lambda each: each.seconds or 0):
        if (failure := result.failure) and result.test_id in passed:
            is_known = any(
                each.failure and same_bug(each.failure, failure, Strictness.CAUSE)
                for each in chosen
            )
            if not is_known:
                chosen.append(result)
    return [str(each.test_id) for each in chosen]
