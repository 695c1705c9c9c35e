"""Run a suite's new failures again, so that a flaky test is not taken for a regression.

A failing test is first run apart from the tests that passed. If it keeps failing there, it must
also keep passing on the nearest good build. If it keeps passing, it is run in its suite again.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.findings import nearest_pass
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.matrix.measuring import planned_again
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.words import counted
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Outcome, Purpose, Result

_REPEATS = 3
_REPEATS_IF_FLAKY_ELSEWHERE = 12
_TESTS_OF_A_CAUSE = 3  # on each build get all their repeats, and its other tests get one


class _Wanted(NamedTuple):
    version: Version
    row: Row
    in_suite: bool


def repeat_failures(session: Session, repros: Mapping[str, Repro], grid: Grid) -> None:
    """Store the repeats, and add them to the cells of a grid that has a row for each test."""
    given_up: set[_Wanted] = set()
    last_build = None
    while wanted := [each for each in dict.fromkeys(_wanted(grid)) if each not in given_up]:
        # Stay on one build for as long as it has work, since another may need to be installed.
        first = next((each for each in wanted if each.version == last_build), wanted[0])
        if first.version != last_build:
            session.pipeline.executor.release()
            last_build = first.version
        batch = [each for each in wanted if _run_of(grid, each) == _run_of(grid, first)]
        cells = [grid.filled[each.row, each.version] for each in batch]
        suite = repros[first.row.repro.partition("::")[0]]
        results = _run(session, suite, cells, in_suite=first.in_suite)
        for each, cell in zip(batch, cells, strict=True):
            if result := results.get(cell.result.test_id):
                grid.filled[each.row, each.version] = cell.with_repeats([result])
            else:
                given_up.add(each)


def _run_of(grid: Grid, wanted: _Wanted) -> tuple[object, ...]:
    whole = grid.filled[wanted.row, wanted.version].result.part_of
    return whole, wanted.row.with_, wanted.in_suite


def _wanted(grid: Grid) -> Iterator[_Wanted]:
    for finding in grid.findings:
        on_build: dict[Version, list[tuple[Row, Cell]]] = {}
        for row, cells in finding.cells.items():
            for cell in cells:
                if cell.is_new_failure and cell.is_a_test_that_ran and cell.result.part_of:
                    on_build.setdefault(cell.version, []).append((row, cell))
        for places in on_build.values():
            places.sort(key=lambda place: place[1].result.seconds or 0)
            for rank, (row, cell) in enumerate(places):
                yield from _next_run(grid, row, cell, is_sample=rank < _TESTS_OF_A_CAUSE)


def _next_run(grid: Grid, row: Row, cell: Cell, *, is_sample: bool) -> Iterator[_Wanted]:
    apart = _apart(cell)
    may_run_in_suite = len(cell.repeats) - len(apart) < _REPEATS
    if apart and not (
        cell.needs_others or (is_sample and cell.result.outcome is not Outcome.TIMEOUT)
    ):
        return
    is_flaky_elsewhere = any(each.flaky for each in grid.cells_in(row))
    if is_flaky_elsewhere and not cell.needs_others:
        if len(apart) < _REPEATS_IF_FLAKY_ELSEWHERE:
            yield _Wanted(cell.version, row, in_suite=False)
    elif len(apart) < _REPEATS:
        yield _Wanted(cell.version, row, in_suite=False)
    elif cell.needs_others:
        if may_run_in_suite:
            yield _Wanted(cell.version, row, in_suite=True)
    elif good := nearest_pass(grid, row, cell.version):
        on_good = _apart(grid.filled[row, good])
        if len(on_good) < _REPEATS:
            yield _Wanted(good, row, in_suite=False)
        elif on_good[0].failure and may_run_in_suite:  # apart, it fails on any build
            yield _Wanted(cell.version, row, in_suite=True)


def _apart(cell: Cell) -> list[Result]:
    return [each for each in cell.repeats if each.conditions.purpose is Purpose.REPEAT]


def _run(
    session: Session, suite: Repro, cells: list[Cell], *, in_suite: bool
) -> dict[str | None, Result]:
    """Run the tests of these cells in one process. Returns the results that are evidence."""
    first, tests = cells[0].result, [str(cell.result.test_id) for cell in cells]
    what = f"{counted(len(tests), 'test')} of {suite.name} on {first.conditions.build}"
    conditions = planned_again(session.pipeline, suite, first.conditions)
    if conditions is None:
        session.progress.notice(f"This machine lacks the environment to repeat {what}.")
        return {}
    session.progress.stop_if_cancelled()
    session.progress.say(f"Repeating {what}{', after the earlier tests' if in_suite else ''}.")
    chosen = replace(suite, chosen_tests=tuple(tests), in_suite=in_suite)
    parts = session.pipeline.executor.run_suite(chosen, conditions)[1]
    marked = conditions if in_suite else replace(conditions, purpose=Purpose.REPEAT)
    asked = set(tests)
    results = [
        replace(part, conditions=marked, part_of=first.part_of)
        for part in parts
        if part.test_id in asked and part.outcome.is_evidence
    ]
    session.store.add_repeats(suite, results)
    return {result.test_id: result for result in results}
