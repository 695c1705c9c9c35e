"""The nightly rung."""

from packaging.version import Version

from runners.builds.build import Wanted
from runners.builds.versions import AnyCatalog
from service.bisect.build_range import RungSkippedError, Span, narrow
from service.bisect.build_runs import Trials


def search_nightlies(
    trials: Trials, span: Span, catalog: AnyCatalog, *, steady: bool
) -> tuple[Span, list[Wanted]]:
    """The narrower range, and the nightlies that it was searched among."""
    old, new = Version(span.old.name), Version(span.new.name)
    nightlies = catalog.nightlies_between(old, new, trials.setting.target)
    if not nightlies:
        raise RungSkippedError(catalog.problem or f"no nightly between {old} and {new} can be had")
    narrowed = narrow(trials, span, nightlies, steady=steady)
    if narrowed is None:
        raise RungSkippedError("more runs contradict the ends of the range")
    return narrowed, nightlies
