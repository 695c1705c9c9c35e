"""What to pin, by the results in a grid.

`releases` lists every published release, so that a pin cannot admit an untested one by accident.
"""

from collections.abc import Collection

from packaging.version import Version

from torchbisect.engine.bisect.releases.pins import pin_specifier
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.findings import working_and_failing
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.repro.repro import Repro


def add_pin(grid: Grid, repros: Collection[Repro], releases: Collection[Version]) -> None:
    """Give a finished matrix of a whole suite its pin."""
    if grid.is_suite and releases and not any(repro.test for repro in repros):
        grid.pin = suite_pin(grid, releases)


def suite_pin(grid: Grid, releases: Collection[Version]) -> str | None:
    """Return the range on which a whole suite works, from the oldest release seen to work."""
    working, failing = (
        {v for v in each if not v.is_prerelease} for each in working_and_failing(grid)
    )
    if not working:
        return None
    later = sorted(v for v in {*releases, *working, *failing} if v >= min(working))
    rest = (pin_specifier("torch", later, working, failing) or "").removeprefix("torch")
    return ",".join(filter(None, [f"torch>={min(working)}", rest]))


def stored_pins(grid: Grid, releases: Collection[Version]) -> dict[Row, str]:
    """Return a pin for each set of requirements and setup in the stored grid of one repro."""
    is_suite = len({row.repro for row in grid.rows}) > 1
    parts: dict[Row, dict[tuple[Row, Version], Cell]] = {}
    for row in grid.rows:
        whole = row._replace(repro=row.repro.partition("::")[0]) if is_suite else row
        parts.setdefault(whole, {}).update({(row, c.version): c for c in grid.cells_in(row)})
    pin_of = suite_pin if is_suite else _row_pin
    pins = {row: pin_of(Grid.of(cells), releases) for row, cells in parts.items()}
    return {row: pin for row, pin in pins.items() if pin}


def _row_pin(grid: Grid, releases: Collection[Version]) -> str | None:
    """A flaky release counts as failing."""
    if not releases:
        return None
    cells = [cell for cell in grid.cells if not cell.version.is_prerelease]
    failing = {cell.version for cell in cells if cell.verdict is Verdict.BAD or cell.flaky}
    passing = {cell.version for cell in cells if cell.verdict is Verdict.GOOD} - failing
    return pin_specifier("torch", sorted({*releases, *passing, *failing}), passing, failing)
