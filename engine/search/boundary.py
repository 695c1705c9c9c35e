"""Find the first bad build: record verdicts, and ask what to run next. It does no I/O.

Every rung that searches builds uses it. Position 0 is the good end, and the last is the bad end.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass

from torchbisect.engine.search.belief import Belief
from torchbisect.engine.search.verdict import Verdict, is_flaky

CONFIDENCE = 0.997
MOST_REPEATS = 10  # of the two ends together, while the repro looks steady
MOST_RUNS = 400
FLUKE_AFTER = 20  # a single failure is ignored after this many passes of the same build
_PROBES_IN_A_GAP = 8


@dataclass(frozen=True)
class Boundary:
    """Two tested positions. The bug begins above the first, and at or below the second."""

    clear: int  # the last position without the bug
    bug: int  # the first position with it
    confidence: float
    flaky: bool
    hidden_at: int | None  # the nearest position below `bug` that fails in another way


class Search:
    def __init__(
        self,
        size: int,
        *,
        steady: bool = False,
        untestable: Collection[int] = (),
        checkpoints: Sequence[int] = (),
        confidence: float = CONFIDENCE,
    ) -> None:
        """Record both ends first. `checkpoints` are tested before any halving."""
        self._size = size
        self._steady = steady
        self._checkpoints = checkpoints
        self._confidence = confidence
        self._untestable = set(untestable)
        self._blocked: dict[int, Verdict] = {}
        self._good_runs: Counter[int] = Counter()
        self._bad_runs: Counter[int] = Counter()
        self._fresh: set[tuple[int, Verdict]] = set()

    def record(self, position: int, verdict: Verdict, *, fresh: bool = True) -> None:
        """`fresh` is false for a result from before this bisection."""
        if fresh:
            self._fresh.add((position, verdict))
        if verdict in (Verdict.GOOD, Verdict.BAD):
            (self._good_runs if verdict is Verdict.GOOD else self._bad_runs)[position] += 1
        else:
            self._blocked[position] = verdict

    def leave_out(self, position: int) -> None:
        """There turned out to be no build at this position."""
        self._untestable.add(position)

    def next(self, installed: Container[int] = ()) -> int | None:
        """Return the position to run next, or None when done. `installed` ones need no download."""
        ends = self._ends()
        if ends is None or self._good_runs.total() + self._bad_runs.total() >= MOST_RUNS:
            return None
        low, high = ends
        between = self._candidates(low, high)
        flaky = self._is_flaky(high)
        if flaky and (belief := self._belief(high)).at_or_below(low) > 1 - self._confidence:
            return self._most_informative(belief, high)
        if between:
            if flaky:
                return self._most_informative(belief, high, above=low)
            checkpoint = next((p for p in self._checkpoints if p in between), None)
            return checkpoint or _halve(self._widest_part(between), installed)
        for position, verdict in ((high, Verdict.BAD), (low, Verdict.GOOD)):
            if position not in self._blocked and not self._is_confirmed(position, verdict):
                return position
        return None if flaky or self._steady else self._repeat(low, high)

    def upcoming(self, position: int, installed: Container[int] = ()) -> list[int]:
        """What is likely to be run after `position`, for either outcome."""
        low, high = self._ends() or (0, 0)
        sides = (
            [self._candidates(low, position), self._candidates(position, high)]
            if low < position < high
            else []
        )
        return [_halve(side, installed) for side in sides if side]

    def boundary(self) -> Boundary | None:
        """Return the range found, or None if the good end failed or the failure did not repeat."""
        ends = self._ends()
        if ends is None:
            return None
        low, high = ends
        belief, flaky = self._belief(high), self._is_flaky(high)
        if flaky:  # after an early stop, widen the range to keep the confidence
            passes = (p for p in self._good_runs if p <= low)
            low = max(
                (p for p in passes if belief.at_or_below(p) <= 1 - self._confidence), default=0
            )
        others = [
            p for p, verdict in self._blocked.items() if verdict is Verdict.OTHER and low < p < high
        ]
        return Boundary(low, high, 1 - belief.at_or_below(low), flaky, max(others, default=None))

    def is_fluke(self, position: int) -> bool:
        return (
            self._good_runs[position] >= FLUKE_AFTER
            and self._bad_runs[position] > 0
            and not self._is_confirmed(position, Verdict.BAD)
        )

    def _ends(self) -> tuple[int, int] | None:
        high = min((p for p in self._bad_runs if not self.is_fluke(p)), default=0)
        low = max(
            (p for p in self._good_runs if p < high and p not in self._bad_runs), default=None
        )
        return None if low is None else (low, high)

    def _is_flaky(self, high: int) -> bool:
        """Every build from the first bad one on has the bug, so all their runs should agree."""
        counted = {Verdict.GOOD: self._good_runs, Verdict.BAD: self._bad_runs}
        return is_flaky(
            verdict for verdict, runs in counted.items() if any(p >= high for p in runs)
        )

    def _is_confirmed(self, position: int, verdict: Verdict) -> bool:
        count = (self._bad_runs if verdict is Verdict.BAD else self._good_runs)[position]
        return count >= 2 and (position, verdict) in self._fresh

    def _belief(self, high: int) -> Belief:
        failures = sum(count for position, count in self._bad_runs.items() if position >= high)
        passes = {
            p: count for p, count in self._good_runs.items() if p >= high or p not in self._bad_runs
        }
        return Belief.after(passes, failures, high)

    def _is_testable(self, position: int) -> bool:
        return not (
            position in self._untestable or position in self._blocked or position in self._bad_runs
        )

    def _candidates(self, low: int, high: int) -> list[int]:
        """Return the positions left to test. Of a long broken stretch, only the edges count."""
        broken = sorted(position for position in self._blocked if low < position < high)
        inner = range(broken[0], broken[-1]) if len(broken) >= _PROBES_IN_A_GAP else range(0)
        closed = {*self._untestable, *broken, *self._bad_runs}
        return [p for p in range(low + 1, high) if p not in closed and p not in inner]

    def _widest_part(self, between: list[int]) -> list[int]:
        """Return the longest stretch with no broken build, once two are known to be broken.

        Broken builds tend to be consecutive, so halving the whole range would keep hitting them.
        """
        broken = sorted(p for p in self._blocked if between[0] < p < between[-1])
        if len(broken) < 2:
            return between
        parts = itertools.groupby(between, key=lambda position: bisect.bisect(broken, position))
        return max((list(part) for _, part in parts), key=len)

    def _most_informative(self, belief: Belief, high: int, above: int = -1) -> int | None:
        middle, chance = belief.most_informative()
        middle = max(middle, above)
        sides = (range(min(middle, high - 1), above, -1), range(middle + 1, high))
        nearest = [
            p for side in sides if (p := next(filter(self._is_testable, side), None)) is not None
        ]
        return min(nearest, key=lambda p: abs(belief.at_or_below(p) - chance), default=None)

    def _repeat(self, low: int, high: int) -> int | None:
        """Choose an end to run again, since a repro that looks steady may be flaky.

        Only a pass can happen by chance, so the good end gets most of the repeats.
        """
        passes, failures = self._good_runs[low], self._bad_runs[high]
        doubt = self._belief(high).at_or_below(low)
        if doubt <= 1 - self._confidence or passes + failures - 2 >= MOST_REPEATS:
            return None
        position = high if passes >= 2 * failures and high not in self._blocked else low
        return None if position in self._blocked else position


def passes_to_clear(failures: int, passes: int) -> int:
    """Return how often a build must pass to be free of a bug, given the runs of one that has it."""
    for count in range(1, MOST_RUNS):
        if Belief.after({0: count, 1: passes}, failures, 1).at_or_below(0) <= 1 - CONFIDENCE:
            return count
    return MOST_RUNS


def _halve(positions: Sequence[int], installed: Container[int]) -> int:
    """Return the middle position, or an installed one near enough to cost no extra run."""
    count = len(positions)
    most = (1 << (count.bit_length() - 1)) - 1  # what may be left on either side
    free = (
        [i for i in range(count - 1 - most, most + 1) if positions[i] in installed]
        if installed
        else []
    )
    return positions[min(free, key=lambda i: abs(2 * i - count + 1), default=count // 2)]
