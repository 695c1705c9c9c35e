"""The one specifier of torch on which a whole suite works."""

from collections.abc import Collection

from packaging.version import Version

from torchbisect.engine.bisect.releases.pins import pin_specifier
from torchbisect.engine.matrix.findings import working_and_failing
from torchbisect.engine.matrix.grid import Grid


def suite_pin(grid: Grid, releases: Collection[Version]) -> str | None:
    """It starts at the oldest release on which the suite was seen to work."""
    working, failing = (
        {v for v in each if not v.is_prerelease} for each in working_and_failing(grid)
    )
    if not working:
        return None
    later = sorted(v for v in {*releases, *working, *failing} if v >= min(working))
    rest = (pin_specifier("torch", later, working, failing) or "").removeprefix("torch")
    return ",".join(filter(None, [f"torch>={min(working)}", rest]))
