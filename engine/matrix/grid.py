"""The grid: a row for each repro, a column for each build, and its JSON form."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from packaging.version import Version

from torchbisect.engine.checks.changes import Change, find_changes
from torchbisect.engine.checks.check import Evidence
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.matrix.cells import Cell, make_cell, with_flakiness
from torchbisect.engine.matrix.json_shapes import ChangeJson, DifferenceJson, WarningJson, cell_json
from torchbisect.engine.matrix.warnings import new_warnings
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.execution.overlays import BACKEND_VARIABLE
from torchbisect.runners.repro.header import Header
from torchbisect.runners.repro.repro import COLLECTION, WHOLE_SUITE
from torchbisect.runners.results.result import MIX_VARIABLE, Outcome, Result


class Row(NamedTuple):
    repro: str
    with_: tuple[str, ...] = ()
    setup: str = ""  # tells stored rows apart that ran with another runner, device or Python

    def __str__(self) -> str:
        named = [*self.with_[:3], f"{len(self.with_) - 3} more"] if self.with_[6:] else self.with_
        details = [*named, *filter(None, [self.setup])]
        return f"{self.repro} [{', '.join(details)}]" if details else self.repro


@dataclass(frozen=True)
class Difference:
    """A repro passes on both builds, but its output, time or memory differs."""

    row: Row
    before: Version
    after: Version
    evidence: Evidence
    fails: bool  # its check was asked for, and it is no improvement


@dataclass(frozen=True)
class Series:
    """The time or memory of each run of a row, by build."""

    row: Row
    quantity: str
    values: dict[Version, list[float]]


@dataclass
class Grid:
    """A place with no cell has not been run yet."""

    rows: list[Row]
    versions: list[Version]
    filled: dict[tuple[Row, Version], Cell] = field(default_factory=dict)
    running: set[tuple[Row, Version]] = field(default_factory=set)
    differences: list[Difference] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)  # why a check could not compare a build
    is_suite: bool = False  # whether it is a run of one project's pytest command
    is_project: bool = False
    pin: str | None = None  # on which a whole suite works
    stopped: Stop | None = None  # why it ended early, if it did
    resume: str | None = None  # the command that goes on from there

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
    def warnings(self) -> list[tuple[Row, Version, str]]:
        """The deprecation warnings, each at the first build that raises it."""
        return [
            (row, c.version, text)
            for row in self.rows
            for c, text in new_warnings(self.cells_in(row))
        ]

    @property
    def ran_no_test(self) -> bool:
        return self.is_project and not any(cell.is_a_test_that_ran for cell in self.cells)

    @property
    def exit_status(self) -> int:
        if self.ran_no_test:
            return 3
        if any(cell.is_new_failure for cell in self.cells) or any(
            d.fails for d in self.differences
        ):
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
        differences: list[DifferenceJson] = [
            {
                "repro": each.row.repro,
                "with": list(each.row.with_),
                "check": each.evidence.check,
                "before": str(each.before),
                "after": str(each.after),
                "difference": each.evidence.difference,
                "quantity": each.evidence.quantity,
                "ratio": each.evidence.ratio,
                "interval": each.evidence.interval and list(each.evidence.interval),
                "fails": each.fails,
            }
            for each in self.differences
        ]
        warnings: list[WarningJson] = [
            {"repro": row.repro, "version": str(version), "warning": text}
            for row, version, text in self.warnings
        ]
        cells = [cell_json(cell) for cell in self.cells]
        found = {"differences": differences, "undecided": self.undecided, "warnings": warnings}
        return {"cells": cells, "changes": changes} | found


def with_logs(store: Store, grid: Grid) -> Grid:
    """Return the grid with each result's log, which reused results are loaded without."""
    filled = {}
    for place, cell in grid.filled.items():
        log = (store.result(cell.result.id) or cell.result).log
        filled[place] = replace(cell, result=replace(cell.result, log=log))
    return replace(grid, filled=filled)


def is_on_the_grid(result: Result) -> bool:
    """Whether a result belongs in the grid, unlike commits, forced backends and measured runs."""
    build, variables = result.conditions.build, result.conditions.variable_names
    return (
        build.package == "torch"
        and build.is_published
        and {BACKEND_VARIABLE, MIX_VARIABLE}.isdisjoint(variables)
        and not result.conditions.is_measured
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
            for result in store.distinct_results(name, builds)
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
