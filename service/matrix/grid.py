"""The grid: a row for each repro, a column for each build, and its JSON form."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from packaging.version import Version

from runners.builds.build import Kind
from runners.execution.overlays import BACKEND_VARIABLE
from runners.repro.header import Header
from runners.repro.repro import COLLECTION, WHOLE_SUITE
from runners.results.result import Outcome, Result
from service.checks.changes import Change, find_changes
from service.checks.exit_status import EXIT
from service.matrix.cells import Cell, make_cell, with_flakiness
from service.matrix.json_shapes import ChangeJson, cell_json
from service.search.verdict import Verdict
from service.store.store import Store


class Row(NamedTuple):
    repro: str
    with_: tuple[str, ...] = ()
    setup: str = ""  # tells stored rows apart that ran with another runner, device or Python

    def __str__(self) -> str:
        details = [*self.with_, *filter(None, [self.setup])]
        return f"{self.repro} [{', '.join(details)}]" if details else self.repro


@dataclass
class Grid:
    """A place with no cell has not been run yet."""

    rows: list[Row]
    versions: list[Version]
    filled: dict[tuple[Row, Version], Cell] = field(default_factory=dict)
    running: set[tuple[Row, Version]] = field(default_factory=set)

    @classmethod
    def of(cls, filled: dict[tuple[Row, Version], Cell]) -> "Grid":
        return cls(sorted({row for row, _ in filled}), sorted({v for _, v in filled}), filled)

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in self.cells_in(row)]

    def cells_in(self, row: Row) -> list[Cell]:
        return [
            self.filled[row, version] for version in self.versions if (row, version) in self.filled
        ]

    def changes_in(self, row: Row) -> list[Change]:
        return find_changes((cell.result for cell in self.cells_in(row)), EXIT)

    @property
    def exit_status(self) -> int:
        if any(cell.is_new_failure for cell in self.cells):
            return 1
        return 3 if any(cell.result.outcome is Outcome.ERROR for cell in self.cells) else 0

    def to_json(self) -> dict[str, Any]:
        changes: list[ChangeJson] = [
            {
                "repro": row.repro,
                "with": list(row.with_),
                "direction": change.direction.value,
                "before": change.before.conditions.build.version,
                "after": change.after.conditions.build.version,
            }
            for row in self.rows
            for change in self.changes_in(row)
        ]
        return {"cells": [cell_json(cell) for cell in self.cells], "changes": changes}


def with_logs(store: Store, grid: Grid) -> Grid:
    """Return the grid with each result's log, which reused results are loaded without."""
    filled = {}
    for place, cell in grid.filled.items():
        log = (store.result(cell.result.id) or cell.result).log
        filled[place] = replace(cell, result=replace(cell.result, log=log))
    return replace(grid, filled=filled)


def is_on_the_grid(result: Result) -> bool:
    """Whether a result belongs in the grid, unlike commits, other packages and forced backends."""
    build, variables = result.conditions.build, result.conditions.variable_names
    return (
        build.package == "torch"
        and build.kind is not Kind.COMMIT
        and BACKEND_VARIABLE not in variables
        and result.test_id != WHOLE_SUITE
    )


def without_idle_rows(filled: dict[tuple[Row, Version], Cell]) -> dict[tuple[Row, Version], Cell]:
    """Drop the rows for pytest's collection of a file, unless collecting it failed somewhere."""
    shown = {
        row
        for (row, _), cell in filled.items()
        if cell.verdict is not Verdict.GOOD or not (cell.result.test_id or "").endswith(COLLECTION)
    }
    return {place: cell for place, cell in filled.items() if place[0] in shown}


def stored_grid(
    store: Store,
    names: Sequence[str],
    builds: Collection[str] | None = None,
    device: str | None = None,
) -> Grid:
    """Return the grid of the newest results. A real run is preferred to a skip or setup error."""
    cells = []
    for name in names:
        results = [
            result
            for result in store.current_results(name, builds)
            if is_on_the_grid(result) and device in (None, result.conditions.device)
        ]
        if results and not (results[0].test_id and store.repros.is_outdated(name)):
            header = Header.model_validate(store.header(results[0].conditions.revision))
            results.sort(key=lambda result: result.seconds is None)
            own = (make_cell(name, header, result, cached=True) for result in results)
            cells += with_flakiness(own, results)

    def setup(cell: Cell) -> tuple[str, ...]:
        c = cell.result.conditions
        variables = (
            f"{' '.join(c.variable_names)} #{c.variables_hash[:4]}" if c.variable_names else ""
        )
        return c.runner, c.device, f"Python {c.python}", variables

    varying = [len(set(values)) > 1 for values in zip(*map(setup, cells), strict=True)]
    filled: dict[tuple[Row, Version], Cell] = {}
    for cell in cells:
        label = ", ".join(
            part for part, varies in zip(setup(cell), varying, strict=True) if varies and part
        )
        filled.setdefault(
            (Row(cell.repro, cell.result.conditions.with_, label), cell.version), cell
        )
    return Grid.of(without_idle_rows(filled))
