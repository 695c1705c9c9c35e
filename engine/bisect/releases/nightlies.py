"""The nightly rung: search the nightlies between two releases."""

from packaging.version import Version

from torchbisect.engine.bisect.build_range import BuildRange, RungSkippedError, narrow
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.builds.versions import AnyCatalog


def search_nightlies(
    runs: BuildRuns, build_range: BuildRange, catalog: AnyCatalog, *, steady: bool
) -> tuple[BuildRange, list[BuildRef]]:
    """Return the narrower range, and the nightlies that were searched."""
    old, new = Version(build_range.old.name), Version(build_range.new.name)
    nightlies = catalog.nightlies_between(old, new, runs.fixed.target)
    if not nightlies:
        raise RungSkippedError(
            catalog.problem or f"no nightly between {old} and {new} is available"
        )
    narrowed = narrow(runs, build_range, nightlies, steady=steady)
    if narrowed is None:
        raise RungSkippedError("more runs contradict the ends of the range")
    return narrowed, nightlies
