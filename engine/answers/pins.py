"""What to pin, by the results in a grid.

`releases` lists every published release, so that a pin cannot admit an untested one by accident.
"""

from collections.abc import Collection, Sequence

from packaging.version import Version

from torchbisect.engine.bisect.releases.pins import pin_specifier
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.findings import working_and_failing
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference
from torchbisect.engine.matrix.suites import with_other_builds
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.store.store import Store
from torchbisect.runners.repro.repro import Repro


def add_pin(
    store: Store, grid: Grid, repros: Sequence[Repro], releases: Collection[Version]
) -> None:
    """Give a finished matrix of a whole suite its pin. It allows no stored failure either."""
    if grid.is_suite and releases and not any(repro.test for repro in repros):
        grid.pin = suite_pin(grid, releases, with_other_builds(store, repros[0], grid))


def suite_pin(grid: Grid, releases: Collection[Version], wider: Grid | None = None) -> str | None:
    """Return the range on which a whole suite works, within the releases that were seen to work.

    `wider` has the cells of the grid and more, whose failures count too.
    """
    working, failing = working_and_failing(grid)
    if wider:
        failing |= working_and_failing(wider)[1] - working
    working, failing = ({v for v in each if not v.is_prerelease} for each in (working, failing))
    if not working:
        return None
    later = sorted(v for v in {*releases, *working, *failing} if v >= min(working))
    rest = (pin_specifier("torch", later, working, failing) or "").removeprefix("torch")
    if not rest and later[-1] not in working:
        rest = f"<={max(working)}"
    return ",".join(filter(None, [f"torch>={min(working)}", rest]))


def stored_pins(grid: Grid, releases: Collection[Version]) -> dict[Row, str]:
    """Return a pin for each set of requirements and setup in the stored grid of one repro."""
    is_suite = len({row.repro for row in grid.rows}) > 1
    parts: dict[Row, dict[tuple[Row, Version], Cell]] = {}
    for row in grid.rows:
        whole = row._replace(repro=row.repro.partition("::")[0]) if is_suite else row
        parts.setdefault(whole, {}).update({(row, c.version): c for c in grid.cells_in(row)})
    pins = {}
    for row, cells in parts.items():
        if is_suite:
            pins[row] = suite_pin(Grid.of(cells), releases)
        else:
            own = [each for each in grid.differences if each.row == row]
            pins[row] = _row_pin(list(cells.values()), own, releases)
    return {row: pin for row, pin in pins.items() if pin}


def _row_pin(
    cells: list[Cell], differences: list[RowDifference], releases: Collection[Version]
) -> str | None:
    """A release counts as failing if a script is flaky there, or if it has become worse."""
    if not releases:
        return None
    cells = [cell for cell in cells if not (cell.version.is_prerelease or cell.is_flaky_test)]
    failing = {
        cell.version
        for cell in cells
        if cell.fails or cell.flaky or _is_worse(cell.version, differences)
    }
    passing = {cell.version for cell in cells if cell.verdict is Verdict.GOOD} - failing
    return pin_specifier("torch", sorted({*releases, *passing, *failing}), passing, failing)


def _is_worse(version: Version, differences: list[RowDifference]) -> bool:
    """Whether a build may have what the worse end of a difference has.

    That holds from the worse end outwards, up to the better end of another difference.
    """
    ends = [
        (each.evidence.check, each.after, each.before)
        if each.is_improvement
        else (each.evidence.check, each.before, each.after)
        for each in differences
    ]
    for check, better, worse in ends:
        is_beyond = version >= worse if worse > better else version <= worse
        low, high = sorted([worse, version])
        is_undone = any(
            c == check and low <= b <= high and (b > w) == (worse > better) for c, b, w in ends
        )
        if version == worse or (is_beyond and not is_undone):
            return True
    return False
