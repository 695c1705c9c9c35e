"""A grid as a page shows it: tables, grouped columns, lettered bugs and changes."""

import itertools
from dataclasses import dataclass
from uuid import UUID

from packaging.requirements import Requirement
from packaging.version import Version

from torchbisect.engine.matrix.bug_letters import Bugs
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.builds.nightlies import date_of
from torchbisect.service.dashboard.views.answers import ChangeAnswers, ShownChange


@dataclass(frozen=True)
class GridColumn:
    version: Version
    group: str
    label: str


@dataclass(frozen=True)
class GridLine:
    row: Row
    cells: list[Cell | None]
    changes: list[ShownChange]
    differences: list[RowDifference]

    @property
    def details(self) -> str:
        return ", ".join(filter(None, [*self.row.with_, self.row.setup]))


@dataclass(frozen=True)
class GridTable:
    lines: list[GridLine]
    repro: str | None = None  # where it is one repro's grid of torch against libraries
    libraries: str = ""


class GridTables:
    def __init__(self, grid: Grid, answers: ChangeAnswers) -> None:
        self.source = grid
        self.cells = grid.cells
        self.bugs = Bugs(self.cells)
        self.columns = list(map(_column, grid.versions))
        grouped = itertools.groupby(self.columns, lambda column: column.group)
        self.groups = [(name, len(list(columns))) for name, columns in grouped]

        self.differing = {
            grid.filled[place].result.id: each for place, each in grid.differing.items()
        }
        on_result: dict[UUID, list[RowDifference]] = {}
        for each in grid.differences:
            on_result.setdefault(grid.filled[each.row, each.after].result.id, []).append(each)

        def lines(of: Grid, rows: list[Row]) -> list[GridLine]:
            return [
                GridLine(
                    row,
                    [of.filled.get((row, version)) for version in grid.versions],
                    [answers.show(of, row, change) for change in of.changes_in(row)],
                    [d for cell in of.cells_in(row) for d in on_result.get(cell.result.id, ())],
                )
                for row in rows
            ]

        axes = {
            name: _library_grid(grid, name) for name in dict.fromkeys(r.repro for r in grid.rows)
        }
        plain = [row for row in grid.rows if not (row.with_ and axes[row.repro])]
        self.tables = [GridTable(lines(grid, plain))] if plain else []
        for name, axis in axes.items():
            if axis:
                self.tables.append(GridTable(lines(axis, axis.rows), name, _libraries(axis.rows)))


def _column(version: Version) -> GridColumn:
    if Kind.of(version) is not Kind.NIGHTLY:
        return GridColumn(version, "releases", str(version))
    if not (day := date_of(version)):
        return GridColumn(version, "nightlies", str(version))
    return GridColumn(
        version, f"{day:%b %Y} nightlies of {version.major}.{version.minor}", f"{day:%d}"
    )


def _libraries(rows: list[Row]) -> str:
    return ", ".join(sorted({Requirement(text).name for row in rows for text in row.with_}))


def _library_grid(grid: Grid, repro: str) -> Grid | None:
    """Return a repro's grid of torch against library versions, or None if it has only one.

    A run without `--with` goes in the row of the version that it installed. Its result is reused
    for a `--with` that resolves to the same environment, so that row would otherwise have a gap.
    """
    rows = [row for row in grid.rows if row.repro == repro and row.with_]
    if not rows:
        return None
    names = _libraries(rows).split(", ")
    filled = {place: cell for place, cell in grid.filled.items() if place[0] in rows}
    for (row, version), cell in grid.filled.items():
        environment = cell.result.conditions.environment
        if row.repro != repro or row.with_ or not environment:
            continue
        if (packages := environment.packages).keys() >= set(names):
            same = (each for each in rows if each.setup == row.setup and _fits(each, packages))
            pinned = row._replace(with_=tuple(f"{name}=={packages[name]}" for name in names))
            filled.setdefault((next(same, pinned), version), cell)
    rows = sorted({row for row, _ in filled}, key=_in_version_order)
    return Grid(rows, grid.versions, filled) if len({row.with_ for row in rows}) > 1 else None


def _fits(row: Row, packages: dict[str, str]) -> bool:
    """Whether a row pins exactly these versions. A range may have resolved to another one."""
    return all(
        [each.operator for each in requirement.specifier] == ["=="]
        and requirement.specifier.contains(packages[requirement.name], prereleases=True)
        for requirement in map(Requirement, row.with_)
    )


def _in_version_order(row: Row) -> tuple[object, ...]:
    parts = ("".join(run) for _, run in itertools.groupby(" ".join(row.with_), str.isdecimal))
    return [part.zfill(12) if part.isdecimal() else part for part in parts], row.setup
