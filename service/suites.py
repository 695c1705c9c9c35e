"""A project's pytest command: it runs as one cell, and shows as a row for each test."""

from dataclasses import replace
from uuid import UUID

from packaging.version import Version

from runners.header import Header
from runners.lab import Lab
from runners.needs import Setting
from runners.repro import WHOLE_SUITE, Repro
from runners.result import Conditions
from service.cells import Cell, fill_cell, make_cell, still_valid
from service.grid import Grid, Row, without_idle_rows
from service.store.store import Store


def fill_cell_or_suite(
    lab: Lab,
    store: Store,
    repro: Repro,
    version: Version,
    setting: Setting,
    *,
    warm: bool,
    result_id: UUID | None = None,
) -> Cell:
    is_suite = repro.pytest_arguments is not None and not repro.test
    if is_suite and not (result_id and store.result(result_id)):
        planned = lab.plan(repro, lab.catalog.wanted(version, setting.target), setting)
        if isinstance(planned, Conditions):
            return _fill(lab, store, repro, planned, result_id)
    return fill_cell(lab, store, repro, version, setting, warm=warm, result_id=result_id)


def _fill(lab: Lab, store: Store, repro: Repro, planned: Conditions, key: UUID | None) -> Cell:
    stored = [] if lab.options.fresh else store.results_under(repro.name, planned)
    for whole in [each for each in stored if each.test_id == WHOLE_SUITE][:1]:
        parts = store.parts_of(whole.id)
        if still_valid(parts, planned.timeout) == parts:
            whole = replace(whole, conditions=planned)  # noqa: PLW2901 - with its own `--with`
            return make_cell(repro.name, repro.header, whole, cached=True)
    lab.progress.stop_if_cancelled()
    whole, parts = lab.run_suite(repro, planned)
    whole, named = replace(whole, id=key or whole.id), {}
    for part in parts:
        store.repros.keep(test := repro.for_test(part.test_id))
        named[test.name] = replace(part, part_of=whole.id)
    store.add_result(repro.name, whole, named)
    lab.progress.ran(repro.name, whole)
    return make_cell(repro.name, repro.header, whole, cached=False)


def by_test(store: Store, grid: Grid) -> Grid:
    """With a suite's tests in its place. Its own row stays only where it could not be run."""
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
