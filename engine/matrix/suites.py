"""A project's pytest command runs as one cell, and shows as a row for each test."""

from dataclasses import replace

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell, make_cell
from torchbisect.engine.matrix.grid import Grid, Row, without_idle_rows
from torchbisect.engine.store.store import Store
from torchbisect.runners.repro.header import Header
from torchbisect.runners.repro.repro import WHOLE_SUITE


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
            for part in store.parts_of(cell.result.id):
                test = row._replace(repro=f"{row.repro}::{part.test_id}")
                result = replace(part, conditions=conditions)
                filled[test, cell.version] = make_cell(
                    test.repro, header, result, cached=cell.cached
                )
    filled = without_idle_rows(filled)
    return Grid(list(dict.fromkeys(row for row, _ in filled)), grid.versions, filled)
