"""Is it fixed, and since when? The latest release decides, and only a pass is searched further."""

from itertools import pairwise

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, Tested
from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.releases.rung import ReleaseScan
from torchbisect.engine.search.verdict import Verdict


class LaterReleases:
    def __init__(
        self, runs: BuildRuns, scan: ReleaseScan, releases: list[Version], nightlies: list[Version]
    ) -> None:
        self._runs, self._scan = runs, scan
        self._releases, self._nightlies = releases, nightlies
        self._verdicts = scan.verdicts()
        self.tested: dict[Version, Tested] = {}  # without the latest, which is in `newest`
        self.fix: tuple[Version, Version] | None = None  # the last that fails, and the next

    def run(self, bisection: Bisection, build_range: BuildRange) -> None:
        bug, latest = Version(build_range.bug.name), self._releases[-1]
        if build_range.check.baseline:  # a cost is compared with that of the good end
            self._runs = self._runs.judged_by(build_range.check)
        self._runs.session.progress.status = f"Is it fixed? Testing {latest}, the latest release"
        self._run_newest(bisection, build_range, latest)
        if self._verdicts[latest] is Verdict.GOOD:
            self._halve(bug, build_range)
        if fix := self._last_fix(bug):
            bisection.fixed_in = str(fix[1])
            self.fix = None if self._scan.visited >= {*fix} else fix

    def _run_newest(self, bisection: Bisection, build_range: BuildRange, latest: Version) -> None:
        """Run the latest release, and a newer nightly if there is one."""
        failing = (v for v, verdict in self._verdicts.items() if verdict is Verdict.BAD)
        last_bad = max(failing, default=Version(build_range.bug.name))
        newest = []
        for version in sorted({latest, max([latest, *self._nightlies])}):
            newest.append(self._test(version, build_range))
            if self._verdicts[version] is Verdict.GOOD:
                if version > last_bad:  # a pass on a build that is older shows no fix
                    bisection.fixed = True
            elif self._verdicts[version] is not Verdict.UNKNOWN:
                result = self._runs.deciding_result(self._scan.build_ref(version))
                has_this_bug = build_range.check.verdict(result) is Verdict.BAD
                bisection.fixed = False if has_this_bug else None
        bisection.newest = newest

    def _halve(self, bug: Version, build_range: BuildRange) -> None:
        """Test releases until no untested one lies between the last failure and the next pass."""
        while fix := self._last_fix(bug):
            failing, passing = fix
            left = [v for v in self._releases if failing < v < passing and v not in self._verdicts]
            if not left:
                return
            status = f"Finding the fix: {len(left)} left between {failing} and {passing}"
            self._runs.session.progress.status = status
            middle = left[len(left) // 2]
            self.tested[middle] = self._test(middle, build_range)

    def _last_fix(self, bug: Version) -> tuple[Version, Version] | None:
        judged = sorted(v for v, each in self._verdicts.items() if each is not Verdict.UNKNOWN)
        good = {version for version in judged if self._verdicts[version] is Verdict.GOOD}
        fixes = [(a, b) for a, b in pairwise(judged) if a >= bug and a not in good and b in good]
        return fixes[-1] if fixes else None

    def _test(self, version: Version, build_range: BuildRange) -> Tested:
        build = self._scan.build_ref(version)
        self._runs.repeat_while_good(build, self._scan.passes_needed(build_range.bug))
        self._verdicts[version] = self._runs.verdict(build)
        return self._runs.tested(build)
