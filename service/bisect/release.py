"""The release rung: every change along the releases.

It walks and does not halve, since many bugs come and go between two passing releases.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from runners.builds.catalog import Catalog
from runners.builds.versions import minor_of, newest_patches, select_version, select_versions
from runners.errors import BadInputError
from runners.result import Outcome, Result
from service.bisect.answer import Request
from service.changes import Change, direction_between, find_changes

OLDEST_BY_DEFAULT = Version("2.2")


@dataclass(frozen=True)
class Route:
    """Which releases to test, and in what order."""

    stops: list[Version]
    nearby: list[Version]  # tested only where they lie inside a change
    good: Version | None
    bad: Version | None
    until_pass: bool = False


def plan_route(request: Request, catalog: Catalog) -> Route:
    good, bad = (
        None if t is None else select_version(t, catalog) for t in (request.good, request.bad)
    )
    if good and good == bad:
        raise BadInputError(f"--good and --bad are both {good}")
    releases = catalog.releases()
    ends = [end for end in (good, bad) if end]
    if request.torch is not None:
        stops = select_versions(request.torch, catalog)
    else:
        floor = min([OLDEST_BY_DEFAULT, *ends])
        stops = newest_patches([v for v in releases if v >= floor] or releases)
    if good and bad:
        stops = [v for v in stops if min(ends) <= v <= max(ends)]
    elif ends:
        stops = [v for v in stops if (v >= ends[0] if good else v <= ends[0])]
    until_pass = bad is not None and good is None
    stops = sorted({*stops, *ends}, reverse=until_pass)
    minors = {minor_of(version) for version in stops}
    return Route(stops, [v for v in releases if minor_of(v) in minors], good, bad, until_pass)


class Walk:
    """`run(version, fresh)` gives a result, from the store unless `fresh` is true."""

    def __init__(self, route: Route, run: Callable[[Version, bool], Result]) -> None:
        self._route = route
        self._run = run
        self.runs: dict[Version, list[Result]] = {}

    def go(self) -> None:
        for version in self._route.stops:
            self.runs[version] = [self._run(version, False)]
            # Settled on the way, while the builds beside a change are still installed.
            while step := self._next_step():
                self.runs.setdefault(step, []).append(self._run(step, step in self.runs))
            if self._route.until_pass and any(r.outcome is Outcome.PASS for r in self.results()):
                return

    def results(self) -> list[Result]:
        """The newest of each build, oldest build first. Flaky builds are left out."""
        return [self.runs[v][-1] for v in sorted(self.runs) if not self.is_flaky(v)]

    def changes(self) -> list[Change]:
        return find_changes(self.results())

    def is_flaky(self, version: Version) -> bool:
        evidence = [result for result in self.runs[version] if result.outcome.is_evidence]
        return bool(find_changes(evidence))

    def _next_step(self) -> Version | None:
        for change in self.changes():
            before, after = version_of(change.before), version_of(change.after)
            inside = [v for v in self._route.nearby if before < v < after and v not in self.runs]
            unconfirmed = [end for end in (before, after) if len(self.runs[end]) < 2]
            if inside or unconfirmed:
                return (inside or unconfirmed)[0]
        return None


def version_of(result: Result) -> Version:
    return Version(result.conditions.build.version)


def concerns(change: Change, followed: Result, results: Sequence[Result]) -> bool:
    """Whether the change is about the bug of `followed`, however it was reworded on the way."""
    same = [followed]
    for side in (results[results.index(followed) :], results[results.index(followed) :: -1]):
        for result in side:
            if result.failure and any(not direction_between(result, known) for known in same):
                same.append(result)
    return change.before in same or change.after in same
