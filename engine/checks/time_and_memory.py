"""The checks of time and memory: verdicts by what a repro costs, against a baseline build."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchbisect.engine.checks.check import CheckName, Direction, Evidence, Run, Seen
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.checks.quantities import Quantity, formatted
from torchbisect.engine.checks.ratios import Ratio, Size
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.results.measurements import Sample
from torchbisect.runners.results.result import Conditions, Outcome, Result

DEFAULT_TOLERANCE = 0.1
MOST_ROUNDS = 80
_LEAST_ROUNDS = {"time": 7, "memory": 5}  # five times in a row can agree by chance
_LEAST_ROUNDS_IN_A_STEP = 3  # where the size of the step is known
# Some programs run at one of two speeds, and a process keeps its speed. Seven rounds can then
# agree by chance.
_LEAST_ROUNDS_WITH_LEVELS, _LEVELS_APART = 21, 2
_ROUNDS_OF_A_VARIANT = 3
_BEYOND_NOISE = {"time": 0.12, "memory": 64 << 20}  # a difference that noise cannot explain


@dataclass(frozen=True)
class CostChange:
    quantity: Quantity
    ratio: Ratio
    size: Size


@dataclass(frozen=True)
class CostCheck:
    """A build is BAD if it costs more than `baseline`, with which its runs have taken turns."""

    quantities: tuple[Quantity, ...]
    threshold: float  # the least ratio that counts
    baseline: Conditions | None = None
    is_unasked: bool = False  # `--check auto` is trying it
    is_step: bool = False  # it follows one step whose size is known
    least_rounds: int = 0  # where a verdict needs more than the usual number
    doubt: float = 1  # see `Ratio.size`
    least_amount: float = 0  # by which a smaller form of the script must cost more

    is_measured = True
    compares_output = False

    @property
    def name(self) -> CheckName:
        return self.quantities[0].check

    @property
    def varies_by_server(self) -> bool:
        return self.name == "time"

    def against(self, baseline: Conditions) -> "CostCheck":
        return replace(self, baseline=baseline)

    def inside(self, whole: Result) -> "CostCheck":
        """The check for the parts of a change. Inside a large one, equal builds need fewer runs."""
        ratio = self.findings(whole)[0].ratio.value
        return replace(self, doubt=max(ratio, 1 / ratio) ** 0.25)

    def can_judge(self, result: Result) -> bool:
        """A stored result may have stopped at fewer rounds than this check needs."""
        if EXIT.verdict(result) is not Verdict.GOOD or result.measurements is None:
            return True
        is_mine = self.baseline and result.measurements.baseline == self.baseline.build_key
        return bool(is_mine) and not self.needs_more_runs(result)

    def needs_more_runs(self, result: Result) -> bool:
        rounds = len(result.samples)
        if self._is_baseline(result) or not self._has_values(result):
            return False
        usual = _LEAST_ROUNDS_IN_A_STEP if self.is_step else _LEAST_ROUNDS[self.name]
        if rounds < max(usual, self.least_rounds):
            return True
        if rounds < min(_LEAST_ROUNDS_WITH_LEVELS, MOST_ROUNDS) and self._differs_in_levels(result):
            return True
        # A quantity that has grown ends the runs, unless an undecided one may have grown more.
        still_open = [f for f in self.findings(result) if f.size in (Size.LARGER, Size.UNDECIDED)]
        largest = max(still_open, key=lambda f: abs(math.log(f.ratio.value)), default=None)
        return rounds < MOST_ROUNDS and largest is not None and largest.size is Size.UNDECIDED

    def findings(self, result: Result) -> list[CostChange]:
        """One for each quantity, the largest change first. Empty if the result has no ratio."""
        if not (result.measurements and self._has_values(result) and len(result.samples) > 1):
            return []
        found = []
        for quantity in self.quantities:
            series = (result.measurements.baseline_samples, result.samples)
            ratio = Ratio.of(*(_values(quantity, samples) for samples in series))
            least = quantity.least_unasked if self.is_unasked else quantity.least
            size = ratio.size(self.threshold, 0 if self.is_step else least, self.doubt)
            found.append(CostChange(quantity, ratio, size))
        order = list(Size)
        return sorted(found, key=lambda f: (order.index(f.size), -abs(math.log(f.ratio.value))))

    def size(self, result: Result) -> Size:
        if self._is_baseline(result) and self._has_values(result):
            return Size.SAME
        sizes = [finding.size for finding in self.findings(result)] or [Size.UNDECIDED]
        return Size.UNDECIDED if sizes[0] is Size.SAME and Size.UNDECIDED in sizes else sizes[0]

    def values(self, samples: Sequence[Sample]) -> list[float]:
        """The values of its first quantity."""
        return _values(self.quantities[0], samples)

    def verdict(self, result: Result) -> Verdict:
        verdicts = {Size.LARGER: Verdict.BAD, Size.UNDECIDED: Verdict.UNKNOWN}
        return verdicts.get(self.size(result), Verdict.GOOD)

    def describe(self, result: Result) -> str:
        if not (findings := self.findings(result)):
            return self.why_unknown(result) or "the baseline"
        quantity, ratio = findings[0].quantity, findings[0].ratio
        middle = formatted(quantity.name, statistics.median(_values(quantity, result.samples)))
        base = self.baseline and self.baseline.build.name
        return f"{quantity.name} {middle}, {ratio.value:.2f} times that of {base}"

    def describe_alike(self, result: Result) -> str:
        return f"its {self.quantities[0].name} is the same"

    def why_unknown(self, result: Result) -> str | None:
        if EXIT.verdict(result) is not Verdict.GOOD:
            return result.signature
        if not self._has_values(result):
            return f"its {self.quantities[0].name} could not be read"
        if self.size(result) is not Size.UNDECIDED:
            return None
        open_one = next(each for each in self.findings(result) if each.size is Size.UNDECIDED)
        return (
            f"after {len(result.samples)} runs its {open_one.quantity.name} still varies too much: "
            f"it is {open_one.ratio.low:.2f} to {open_one.ratio.high:.2f} times the baseline's"
        )

    def direction(self, before: Result, after: Result) -> Direction | None:
        """One of the two must have taken turns with the other, or with the baseline."""
        if _took_turns(after, before):
            size = self.against(before.conditions).size(after)
            return {Size.LARGER: Direction.REGRESSION, Size.SMALLER: Direction.FIX}.get(size)
        verdicts = self.verdict(before), self.verdict(after)
        directions = {
            (Verdict.GOOD, Verdict.BAD): Direction.REGRESSION,
            (Verdict.BAD, Verdict.GOOD): Direction.FIX,
        }
        return directions.get(verdicts)

    def evidence(self, before: Result, after: Result) -> Evidence:
        """`after` must have taken turns with `before`."""
        if not (findings := self.findings(after)):
            return Evidence(self.name)
        finding = findings[0]
        ratio = finding.ratio
        return Evidence(
            finding.quantity.check,
            quantity=finding.quantity.name,
            ratio=round(ratio.value, 3),
            interval=(round(ratio.low, 3), round(ratio.high, 3)),
            values=(ratio.base, ratio.base * ratio.value),
        )

    def following(self, good: Result, bad: Result) -> "CostCheck":
        """A build inside the step is BAD if its cost is nearer to the bad end's."""
        compared = bad if _took_turns(bad, good) else good
        finding = self.findings(compared)[0]
        step = max(finding.ratio.value, 1 / finding.ratio.value)
        rounds = _LEAST_ROUNDS_WITH_LEVELS if self._differs_in_levels(compared) else 0
        return CostCheck(
            (finding.quantity,), step**0.5, good.conditions, is_step=True, least_rounds=rounds
        )

    def for_hybrids(self, good: Result, bad: Result) -> "CostCheck":
        """A few rounds guide the search, since `confirming` has the last word."""
        return replace(self, least_rounds=0)

    def confirming(self, unchanged: Conditions) -> "CostCheck":
        """The check that an edit changes a build's cost. It asks for as much as a release does."""
        rounds = max(self.least_rounds, _LEAST_ROUNDS[self.name])
        return replace(self, baseline=unchanged, least_rounds=rounds)

    def for_variants(self, good: Result, bad: Result) -> "CostCheck":
        """The bad build must cost clearly more, both as a ratio and as an amount."""
        ratio = self.findings(bad)[0].ratio
        has_unit = bool(self.quantities[0].least)  # that of a metric is not known
        half_the_step = (ratio.value - 1) * ratio.base / 2
        return replace(
            self,
            threshold=max(self.threshold, ratio.value**0.75),
            least_amount=min(half_the_step, _BEYOND_NOISE[self.name] if has_unit else 0),
        )

    def shown_by(self, run_good: Run, run_bad: Run) -> Seen | None:
        """The lowest cost of each build counts, since noise only adds."""
        lowest_good = lowest_bad = math.inf
        for _ in range(_ROUNDS_OF_A_VARIANT):
            bad_cost = self._cost(bad := run_bad())
            if bad_cost is None or bad_cost < self.least_amount:
                return None
            if (good_cost := self._cost(good := run_good())) is None:
                return None
            lowest_good, lowest_bad = min(lowest_good, good_cost), min(lowest_bad, bad_cost)
            if lowest_bad < max(lowest_good * self.threshold, lowest_good + self.least_amount):
                return None
        return Seen(good, bad)

    def tightened(self, seen: Seen) -> "CostCheck":
        """As other work goes, the ratio grows. Asking for more of it keeps noise out."""
        good, bad = (self._cost(each) or 1 for each in seen)
        return replace(self, threshold=max(self.threshold, (bad / good) ** 0.5))

    def asked_about(self, results: Sequence[Result], bad: Result | None) -> None:
        return None

    def _cost(self, run: Result) -> float | None:
        if run.outcome is not Outcome.PASS or not run.samples:
            return None
        return self.quantities[0].value(run.samples[0])

    def _differs_in_levels(self, result: Result) -> bool:
        """Whether it shows a change in a quantity that also varies widely on one build."""
        baseline_samples = result.measurements.baseline_samples if result.measurements else ()
        changed = (f for f in self.findings(result) if f.size in (Size.LARGER, Size.SMALLER))
        return any(
            _varies_widely(finding.quantity, samples)
            for finding in changed
            for samples in (result.samples, baseline_samples)
        )

    def _is_baseline(self, result: Result) -> bool:
        """The runs of the baseline itself took turns with nothing."""
        return bool(result.measurements and not result.measurements.baseline_samples)

    def _has_values(self, result: Result) -> bool:
        if EXIT.verdict(result) is not Verdict.GOOD or not result.measurements:
            return False
        samples = (*result.samples, *result.measurements.baseline_samples)
        return all(q.value(sample) is not None for q in self.quantities for sample in samples)


def _values(quantity: Quantity, samples: Sequence[Sample]) -> list[float]:
    return [value for value in map(quantity.value, samples) if value is not None]


def _varies_widely(quantity: Quantity, samples: Sequence[Sample]) -> bool:
    values = _values(quantity, samples)
    return max(values) > max(_LEVELS_APART * min(values), min(values) + quantity.least_unasked)


def _took_turns(result: Result, other: Result) -> bool:
    measured = result.measurements
    return bool(
        measured and measured.baseline_samples and measured.baseline == other.conditions.build_key
    )
