"""Read one page of the stored grid, at a cost that does not grow with the store."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference
from torchbisect.engine.matrix.stored_grid import stored_grid
from torchbisect.engine.store.builds import StoredVersion, ids_of
from torchbisect.engine.store.differences import may_have_a_difference
from torchbisect.engine.store.store import Store, has_outcome
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.builds.versions import stands_for
from torchbisect.runners.results.result import Outcome

_MOST_SCANS = 5  # the most batches of repros to read in search of matching rows
_MOST_BUILDS_IN_QUERY = 500


@dataclass(frozen=True)
class GridQuery:
    text: str = ""  # in the repro's name
    outcomes: Collection[Outcome] = ()  # a row must have one of them
    channels: Collection[Kind] = ()
    versions: Collection[str] = ()  # 2.8 matches every 2.8.x
    device: str | None = None
    changes_only: bool = False
    after: str = ""
    limit: int = 50
    build_offset: int = 0  # from the newest
    build_limit: int = 50


@dataclass(frozen=True)
class GridPage:
    grid: Grid
    next_after: str | None
    next_build_offset: int | None


def grid_page(store: Store, query: GridQuery) -> GridPage:
    columns = [column for column in store.builds.columns() if _column_matches(column, query)]
    end = query.build_offset + query.build_limit
    keys = ids_of(columns[query.build_offset : end])
    filters = [has_outcome(query.outcomes, keys)] if query.outcomes else []
    if query.changes_only:
        has_failed = has_outcome([each for each in Outcome if each.is_failure], keys)
        filters.append(has_failed | may_have_a_difference(keys))

    filled: dict[tuple[Row, Version], Cell] = {}
    differences: list[RowDifference] = []
    after, room, has_more = query.after, query.limit, True
    for _ in range(_MOST_SCANS):
        if not (room and has_more):
            break
        names = store.repros.names(
            *filters, archived=False, containing=query.text, after=after, limit=room + 1
        )
        has_more, names = len(names) > room, names[:room]
        grid = stored_grid(store, names, keys, query.device)
        rows = {row for row in grid.rows if _row_matches(grid, row, query)}
        filled |= {place: cell for place, cell in grid.filled.items() if place[0] in rows}
        differences += [each for each in grid.differences if each.row in rows]
        room -= len({row.repro for row in rows})
        after = names[-1] if names else after
    older = end if len(columns) > end else None
    return GridPage(
        replace(Grid.of(filled), differences=differences), after if has_more else None, older
    )


def repro_page(store: Store, names: Sequence[str], build_offset: int, build_limit: int) -> GridPage:
    """Return the rows of these repros, on the newest builds that any of them ran on."""
    end = build_offset + build_limit
    tested = store.builds.with_results(names, store.builds.columns())
    columns = list(islice(tested, build_offset, end + 1))
    grid = stored_grid(store, names, ids_of(columns[:build_limit]))
    return GridPage(grid, None, end if len(columns) > build_limit else None)


def cells_along(
    store: Store, names: Sequence[str], columns: Sequence[StoredVersion], device: str | None = None
) -> Iterator[Cell]:
    """Yield the repros' cells in the order of these columns, reading only as far as is needed."""
    tested, size = store.builds.with_results(names, columns), 2
    while batch := list(islice(tested, size)):
        place = {column.version: number for number, column in enumerate(batch)}
        cells = stored_grid(store, names, ids_of(batch), device).cells
        yield from sorted(cells, key=lambda cell: place[cell.version])
        size = min(4 * size, _MOST_BUILDS_IN_QUERY)


def _column_matches(column: StoredVersion, query: GridQuery) -> bool:
    is_named = any(stands_for(each, column.version) for each in query.versions)
    is_in_channel = not query.channels or column.kind in query.channels
    return (is_named or not query.versions) and is_in_channel


def _row_matches(grid: Grid, row: Row, query: GridQuery) -> bool:
    outcomes = {cell.result.outcome for cell in grid.cells_in(row)}
    if query.outcomes and outcomes.isdisjoint(query.outcomes):
        return False
    differs = any(each.row == row for each in grid.differences)
    return not query.changes_only or differs or bool(grid.changes_in(row))
