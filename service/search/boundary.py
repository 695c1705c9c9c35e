"""The search of every rung. It does no I/O: tell it what was seen, and ask what to run next.

Positions run from the end without the bug, 0, to the end with it.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass

from service.search.belief import Belief
from service.search.verdict import Verdict

CONFIDENCE = 0.997
MOST_REPEATS = 10  # of the two ends together, while the repro looks steady
MOST_RUNS = 400
FLUKE_AFTER = 20  # passes in which a single failure does not come back
_PROBES_IN_A_GAP = 8


@dataclass(frozen=True)
class Boundary:
    """Two tested positions. The bug begins above the first, and at or below the second."""

    clear: int
    bug: int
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
        self._never = set(untestable)
        self._blocked: dict[int, Verdict] = {}
        self._clear: Counter[int] = Counter()
        self._bug: Counter[int] = Counter()
        self._fresh: set[tuple[int, Verdict]] = set()

    def record(self, position: int, seen: Verdict, *, fresh: bool = True) -> None:
        """`fresh` is false for a result from before this bisection."""
        if fresh:
            self._fresh.add((position, seen))
        if seen in (Verdict.GOOD, Verdict.BAD):
            (self._clear if seen is Verdict.GOOD else self._bug)[position] += 1
        else:
            self._blocked[position] = seen

    def next(self, installed: Container[int] = ()) -> int | None:
        """What to run, or None when it is over. A position `at_hand` needs no download."""
        ends = self._ends()
        if ends is None or self._clear.total() + self._bug.total() >= MOST_RUNS:
            return None
        low, high = ends
        between = self._open(low, high)
        flaky = self._is_flaky(high)
        if flaky and (belief := self._belief(high)).at_or_below(low) > 1 - self._confidence:
            return self._most_telling(belief, high)
        if between:
            if flaky:
                return self._most_telling(belief, high, above=low)
            checkpoint = next((p for p in self._checkpoints if p in between), None)
            return checkpoint or _halve(self._widest_part(between), installed)
        for position, seen in ((high, Verdict.BAD), (low, Verdict.GOOD)):
            if position not in self._blocked and not self._is_confirmed(position, seen):
                return position
        return None if flaky or self._steady else self._repeat(low, high)

    def upcoming(self, position: int, installed: Container[int] = ()) -> list[int]:
        """What is likely to be run after `position`, for either outcome."""
        low, high = self._ends() or (0, 0)
        sides = (
            [self._open(low, position), self._open(position, high)] if low < position < high else []
        )
        return [_halve(side, installed) for side in sides if side]

    def boundary(self) -> Boundary | None:
        """None if the bug showed at the clear end too, or would not show again."""
        ends = self._ends()
        if ends is None:
            return None
        low, high = ends
        belief, flaky = self._belief(high), self._is_flaky(high)
        if flaky:  # if it had to stop early, the range gives way and not the confidence
            passes = (p for p in self._clear if p <= low)
            low = max(
                (p for p in passes if belief.at_or_below(p) <= 1 - self._confidence), default=0
            )
        others = [
            p for p, seen in self._blocked.items() if seen is Verdict.OTHER and low < p < high
        ]
        return Boundary(low, high, 1 - belief.at_or_below(low), flaky, max(others, default=None))

    def is_fluke(self, position: int) -> bool:
        return (
            self._clear[position] >= FLUKE_AFTER
            and self._bug[position] > 0
            and not self._is_confirmed(position, Verdict.BAD)
        )

    def _ends(self) -> tuple[int, int] | None:
        high = min((p for p in self._bug if not self.is_fluke(p)), default=0)
        low = max((p for p in self._clear if p < high and p not in self._bug), default=None)
        return None if low is None else (low, high)

    def _is_flaky(self, high: int) -> bool:
        return any(position >= high for position in self._clear)

    def _is_confirmed(self, position: int, seen: Verdict) -> bool:
        count = (self._bug if seen is Verdict.BAD else self._clear)[position]
        return count >= 2 and (position, seen) in self._fresh

    def _belief(self, high: int) -> Belief:
        failures = sum(count for position, count in self._bug.items() if position >= high)
        passes = {p: count for p, count in self._clear.items() if p >= high or p not in self._bug}
        return Belief.after(passes, failures, high)

    def _is_testable(self, position: int) -> bool:
        return not (position in self._never or position in self._blocked or position in self._bug)

    def _open(self, low: int, high: int) -> list[int]:
        """What is left to test in between. A long broken stretch is searched at its edges only."""
        broken = sorted(position for position in self._blocked if low < position < high)
        inner = range(broken[0], broken[-1]) if len(broken) >= _PROBES_IN_A_GAP else range(0)
        closed = {*self._never, *broken, *self._bug}
        return [p for p in range(low + 1, high) if p not in closed and p not in inner]

    def _widest_part(self, between: list[int]) -> list[int]:
        """Broken builds come in stretches. After two, halving all would only crawl along one."""
        broken = sorted(p for p in self._blocked if between[0] < p < between[-1])
        if len(broken) < 2:
            return between
        parts = itertools.groupby(between, key=lambda position: bisect.bisect(broken, position))
        return max((list(part) for _, part in parts), key=len)

    def _most_telling(self, belief: Belief, high: int, above: int = -1) -> int | None:
        middle, chance = belief.most_telling()
        middle = max(middle, above)
        sides = (range(min(middle, high - 1), above, -1), range(middle + 1, high))
        nearest = [
            p for side in sides if (p := next(filter(self._is_testable, side), None)) is not None
        ]
        return min(nearest, key=lambda p: abs(belief.at_or_below(p) - chance), default=None)

    def _repeat(self, low: int, high: int) -> int | None:
        """A repro that looks steady may not be. Only a pass can be luck, so that end gets most."""
        passes, failures = self._clear[low], self._bug[high]
        doubt = self._belief(high).at_or_below(low)
        if doubt <= 1 - self._confidence or passes + failures - 2 >= MOST_REPEATS:
            return None
        position = high if passes >= 2 * failures and high not in self._blocked else low
        return None if position in self._blocked else position


def _halve(positions: Sequence[int], installed: Container[int]) -> int:
    """The middle, or a build at hand that is near enough to cost no extra run."""
    count = len(positions)
    most = (1 << (count.bit_length() - 1)) - 1  # what may be left on either side
    free = (
        [i for i in range(count - 1 - most, most + 1) if positions[i] in installed]
        if installed
        else []
    )
    return positions[min(free, key=lambda i: abs(2 * i - count + 1), default=count // 2)]
