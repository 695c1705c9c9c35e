"""Is it fixed, and since when? Run the releases that the release rung has left out.

A bug can go and come back, so halving would not do. The newest patch of each later minor release is
run, and then every other release that the pin would shut out.
"""

from itertools import pairwise

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, Tested
from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.releases.pins import pin_specifier, shut_out
from torchbisect.engine.bisect.releases.rung import BAD_END_RUNS, ReleaseScan
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.builds.versions import AnyCatalog, newest_patches


class LaterReleases:
    def __init__(self, runs: BuildRuns, scan: ReleaseScan, catalog: AnyCatalog) -> None:
        self._runs, self._scan, self._catalog = runs, scan, catalog
        self._verdicts = scan.verdicts()
        self.tested: dict[Version, Tested] = {}  # without the latest, which is in `newest`
        self.fix: tuple[Version, Version] | None = None  # the last that fails, and the next

    def run(self, bisection: Bisection, build_range: BuildRange) -> None:
        self._run_newest(bisection, build_range)
        while pending := self._pending(bisection.package):
            self._runs_for(build_range).fetch_ahead(map(self._scan.build_ref, pending[1:2]))
            self.tested[pending[0]] = self._test(pending[0], build_range)
        judged = sorted(v for v, each in self._verdicts.items() if each is not Verdict.UNKNOWN)
        start, good = Version(build_range.bug.name), self._with(Verdict.GOOD)
        fixes = [(a, b) for a, b in pairwise(judged) if a >= start and a not in good and b in good]
        for fix in fixes[-1:]:
            bisection.fixed_in = str(fix[1])
            self.fix = None if self._scan.visited >= {*fix} else fix

    def _run_newest(self, bisection: Bisection, build_range: BuildRange) -> None:
        """Run the latest release, and a newer nightly if there is one."""
        latest = self._catalog.releases()[-1]
        last_bad = max(self._with(Verdict.BAD), default=Version(build_range.bug.name))
        for version in [latest, *(v for v in self._catalog.nightlies()[-1:] if v > latest)]:
            bisection.newest.append(self._test(version, build_range))
            if self._verdicts[version] is Verdict.GOOD:
                # A pass on a build that is older than the last failure shows no fix.
                bisection.fixed = True if version > last_bad else bisection.fixed
            elif self._verdicts[version] is not Verdict.UNKNOWN:
                result = self._runs_for(build_range).deciding_result(self._scan.build_ref(version))
                has_this_bug = build_range.check.verdict(result) is Verdict.BAD
                bisection.fixed = False if has_this_bug else None

    def _pending(self, package: str) -> list[Version]:
        releases, first = self._catalog.releases(), min(self._scan.visited)
        done = self._scan.visited | self._verdicts.keys()
        untested = [v for v in releases if v > first and v not in done]
        failing = self._with(Verdict.BAD) | self._with(Verdict.OTHER)
        pin = pin_specifier(package, releases, self._with(Verdict.GOOD), failing)
        return [v for v in newest_patches(releases) if v in untested] or shut_out(pin, untested)

    def _test(self, version: Version, build_range: BuildRange) -> Tested:
        runs, build = self._runs_for(build_range), self._scan.build_ref(version)
        runs.repeat_while_good(build, BAD_END_RUNS if build_range.flaky else 1)
        self._verdicts[version] = runs.verdict(build)
        return runs.tested(build)

    def _runs_for(self, build_range: BuildRange) -> BuildRuns:
        """A cost is compared with that of the good end."""
        check = build_range.check
        return self._runs.judged_by(check) if check.baseline else self._runs

    def _with(self, verdict: Verdict) -> set[Version]:
        return {version for version, each in self._verdicts.items() if each is verdict}
