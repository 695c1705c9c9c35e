"""The release rung for time and memory: the steps by which a repro's cost changes.

A cost has no verdict by itself, so builds are compared in pairs, and the range is halved.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from packaging.version import Version

from torchbisect.engine.bisect.answer import Tested
from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.releases.rung import ReleaseScan, version_of
from torchbisect.engine.checks.changes import Change
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.checks.ratios import CONFIDENCE
from torchbisect.engine.checks.time_and_memory import CostCheck
from torchbisect.engine.search.steps import find_steps
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.results.result import Result

_MOST_SERIES = 3


class CostScan(ReleaseScan):
    def run(self, report: Callable[[], None]) -> None:
        self._steps: list[Change] = []
        self._tested: dict[Version, Tested] = {}
        line = sorted(self.plan.versions)
        wide = []
        if self.plan.good and self.plan.bad:
            if (ends := self._compare(line[0], line[-1])) and self._check.direction(*ends):
                self._runs = self._runs.judged_by(self._check.inside(ends[1]))
            wide = self._find(line)
        wide = wide or self._compare_neighbours(line)
        for old, new in wide:
            inside = [version for version in self.plan.nearby if old < version < new]
            pairs = self._find([old, *inside, new])
            self._steps += [self._change(*pair) for pair in pairs if self._confirm(*pair)]
            report()
        self._show(ahead=[])

    def _compare_neighbours(self, line: list[Version]) -> list[tuple[Version, Version]]:
        """Between two ends that are alike, a step up and a step down may cancel out."""
        wide: list[tuple[Version, Version]] = []
        measured = list(filter(self._can_measure, line))
        for pair in list(pairwise(measured))[::-1]:
            wide = self._find(list(pair)) + wide
            if wide and self.plan.until_pass:
                break
        if not wide and len(measured) > 2:  # steps that are too small to count may add up
            wide = self._find(measured)
        return wide

    def changes(self) -> list[Change]:
        return self._steps

    def _shown_changes(self) -> list[Change]:
        return self._steps

    def results(self) -> list[Result]:
        return []

    def is_followed(self, result: Result) -> None:
        return None

    def build_range(self, change: Change) -> BuildRange:
        is_slower = change.direction is Direction.REGRESSION
        good, bad = (change.before, change.after) if is_slower else (change.after, change.before)
        old, new = (self.build_ref(version_of(end)) for end in (change.before, change.after))
        return BuildRange(old, new, is_slower, self._check.following(good, bad), CONFIDENCE)

    def verdicts(self) -> dict[Version, Verdict]:
        """A build is BAD if it costs more than the cheaper end, or else than the cheapest build."""
        levels = {version: self._level(version) for version in self._tested}
        ends = [levels[end] for end in (self.plan.good, self.plan.bad) if end in levels]
        reference = min(ends if self.plan.good in levels else levels.values(), default=1)
        verdicts = {}
        for version, tested in self._tested.items():
            in_step = any(version_of(s.before) < version < version_of(s.after) for s in self._steps)
            is_worse = levels[version] >= reference * self._check.threshold
            is_unknown = in_step or tested.verdict is Verdict.UNKNOWN
            verdicts[version] = (
                Verdict.UNKNOWN if is_unknown else Verdict.BAD if is_worse else Verdict.GOOD
            )
        return verdicts

    def tested(self) -> dict[Version, Tested]:
        verdicts = self.verdicts()
        return {
            version: self._tested[version].model_copy(update={"verdict": verdicts[version]})
            for version in sorted(self._tested)
        }

    @property
    def _check(self) -> CostCheck:
        assert isinstance(self._runs.check, CostCheck)
        return self._runs.check

    def _marks(self, line: list[Version]) -> list[Tested]:
        return [
            each.model_copy(update={"position": line.index(version)})
            for version, each in self.tested().items()
        ]

    def _level(self, version: Version) -> float:
        passed = (step for step in self._steps if version_of(step.after) <= version)
        return math.prod(self._check.findings(step.after)[0].ratio.value for step in passed)

    def _find(self, line: list[Version]) -> list[tuple[Version, Version]]:
        def differs(first: int, last: int) -> bool | None:
            ends = self._compare(line[first], line[last])
            self._show(ahead=line[first : last + 1])
            if ends is None or self._tested[line[last]].verdict is Verdict.UNKNOWN:
                return None
            return self._check.direction(*ends) is not None

        return [(line[a], line[b]) for a, b in find_steps(0, len(line) - 1, differs)]

    def _confirm(self, old: Version, new: Version) -> bool:
        """A step of time counts if one of two further series of runs shows it again.

        A few warm servers can all be at the slower of two speeds by chance.
        """
        if self._request.steady or not self._check.varies_by_server:
            return True
        ends, build = self._compare(old, new), self.build_ref(new)
        assert ends
        runs = self._runs.judged_by(self._runs.own_check(self._check, self.build_ref(old)))

        def shows_again() -> bool:
            series = [self._check.direction(ends[0], each) for each in runs.results(build)]
            return series.count(self._check.direction(*ends)) > 1

        for _ in range(_MOST_SERIES - len(runs.results(build))):
            if not shows_again():
                runs.pipeline.executor.stop_servers()
                runs.run(build)
        if not shows_again():
            self._tested[new].verdict = Verdict.UNKNOWN
            self._tested[new].seen = f"it differed from {old} once, but not in further runs"
        return shows_again()

    def _change(self, old: Version, new: Version) -> Change:
        ends = self._compare(old, new)
        direction = ends and self._check.direction(*ends)
        assert ends
        assert direction
        return Change(direction, *ends, ends[0] if direction is Direction.REGRESSION else None)

    def _can_measure(self, version: Version) -> bool:
        build = self.build_ref(version)
        against = self._runs.against(self._check, build)
        if version not in self._tested:
            self.visited.add(version)
            runs = self._runs.judged_by(self._runs.own_check(self._check, build))
            self._tested[version] = runs.tested(build)
        return against is not None

    def _compare(self, old: Version, new: Version) -> tuple[Result, Result] | None:
        """The results of two builds whose runs took turns. They are run only once."""
        if not self._can_measure(old):
            return None
        runs = self._runs.judged_by(self._runs.own_check(self._check, self.build_ref(old)))
        before, after = (runs.deciding_result(self.build_ref(v)) for v in (old, new))
        self.visited.add(new)
        self._tested[new] = runs.tested(self.build_ref(new))
        if len(self._tested[old].values) < 2 and after.measurements:
            self._tested[old].values = self._check.values(after.measurements.baseline_samples)
        return before, after
