"""What to pin, by the stored results of a repro."""

from packaging.version import Version

from torchbisect.engine.bisect.releases.pins import pin_specifier
from torchbisect.engine.commands.suite_pin import suite_pin
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.search.verdict import Verdict


def pins(grid: Grid, releases: list[Version]) -> dict[Row, str]:
    """Return the pin for each row. A flaky release counts as failing.

    `releases` lists every published release, so that a pin cannot admit an untested one by
    accident.
    """
    if len({row.repro for row in grid.rows}) > 1:
        return _pins_of_suite(grid, releases)
    found = {}
    for row in grid.rows if releases else ():
        cells = [cell for cell in grid.cells_in(row) if not cell.version.is_prerelease]
        failing = {c.version for c in cells if c.verdict is Verdict.BAD or c.flaky}
        passing = {c.version for c in cells if c.verdict is Verdict.GOOD} - failing
        known = sorted({*releases, *passing, *failing})
        if pin := pin_specifier("torch", known, passing, failing):
            found[row] = pin
    return found


def _pins_of_suite(grid: Grid, releases: list[Version]) -> dict[Row, str]:
    """All tests that ran with the same requirements and setup share one pin."""
    suites: dict[Row, dict[tuple[Row, Version], Cell]] = {}
    for place, cell in grid.filled.items():
        suite = place[0]._replace(repro=place[0].repro.partition("::")[0])
        suites.setdefault(suite, {})[place] = cell
    found = {suite: suite_pin(Grid.of(cells), releases) for suite, cells in suites.items()}
    return {suite: pin for suite, pin in found.items() if pin}
