"""A project's pytest command runs as one cell, and shows as a row for each test."""

from dataclasses import replace

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell, make_cell, setup_of
from torchbisect.engine.matrix.grid import Grid, Row, without_idle_rows
from torchbisect.engine.store.builds import ids_of
from torchbisect.engine.store.store import Store
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.repro.header import Header
from torchbisect.runners.repro.repro import WHOLE_SUITE, Repro
from torchbisect.runners.results.result import Result


def by_test(store: Store, grid: Grid) -> Grid:
    """Replace each suite's row with a row for each test, except where the suite could not run."""
    filled: dict[tuple[Row, Version], Cell] = {}
    for row in grid.rows:
        for cell in grid.cells_in(row):
            conditions = cell.result.conditions
            if cell.result.test_id != WHOLE_SUITE:
                filled[row, cell.version] = cell
                continue
            header = Header.model_validate(store.header(conditions.revision))
            runs: dict[str | None, list[Result]] = {}
            for part in store.parts_of(cell.result.id):
                runs.setdefault(part.test_id, []).append(part)
            for test_id, (first, *repeats) in runs.items():
                test = row._replace(repro=f"{row.repro}::{test_id}")
                result = replace(first, conditions=conditions)
                own = make_cell(test.repro, header, result, cached=cell.cached)
                filled[test, cell.version] = own.with_repeats(repeats)
    filled = without_idle_rows(filled)
    return Grid(list(dict.fromkeys(row for row, _ in filled)), grid.versions, filled)


def with_other_builds(store: Store, suite: Repro, grid: Grid) -> Grid:
    """Add the suite's stored runs on the releases that the grid lacks, where a test failed."""
    setups = {setup_of(cell.result) for cell in grid.cells}
    releases = [c for c in store.builds.columns() if c.kind is Kind.RELEASE]
    others = ids_of([column for column in releases if column.version not in grid.versions])
    newest: dict[tuple[Row, Version], Cell] = {}
    for whole in store.distinct_results(suite.name, others):
        is_alike = whole.conditions.revision == suite.revision and setup_of(whole) in setups
        if whole.test_id == WHOLE_SUITE and is_alike:
            cell = make_cell(suite.name, suite.header, whole, cached=True)
            newest.setdefault((Row(suite.name, whole.conditions.with_), cell.version), cell)
    failing = {place: cell for place, cell in newest.items() if cell.result.failure}
    return Grid.of(by_test(store, Grid.of(failing)).filled | grid.filled)
