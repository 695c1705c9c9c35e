"""What to pin, by the stored results of a repro."""

from packaging.version import Version

from service.bisect.pins import pin_specifier
from service.matrix.grid import Grid, Row
from service.search.verdict import Verdict


def pins(grid: Grid, releases: list[Version]) -> dict[Row, str]:
    """Return the pin for each row. A flaky release counts as failing.

    `releases` lists every published release, so that a pin cannot admit an untested one by
    accident.
    """
    found = {}
    for row in grid.rows if releases else ():
        cells = [cell for cell in grid.cells_in(row) if not cell.version.is_prerelease]
        failing = {c.version for c in cells if c.verdict is Verdict.BAD or c.flaky}
        passing = {c.version for c in cells if c.verdict is Verdict.GOOD} - failing
        known = sorted({*releases, *passing, *failing})
        if pin := pin_specifier("torch", known, passing, failing):
            found[row] = pin
    return found
