"""A project's pytest command runs as one cell, and shows as a row for each test."""

from dataclasses import replace

from packaging.version import Version

from runners.repro.header import Header
from runners.repro.repro import WHOLE_SUITE
from service.matrix.cells import Cell, make_cell
from service.matrix.grid import Grid, Row, without_idle_rows
from service.store.store import Store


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
