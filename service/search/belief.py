"""Where the bug begins, as probabilities, when a build that has it fails only some of the time.

A build without the bug never shows it. One with the bug shows it at a rate that nobody has to
give: each rate below is weighed by how well it explains the runs so far.
"""

from collections.abc import Mapping
from dataclasses import dataclass

# Rate, and its prior weight. Steadiness gets less than its due, since a flaky repro that is
# taken for a steady one is how a search goes wrong.
_RATES = [(1.0, 2.0), *((rate / 10, 1.0) for rate in range(2, 10)), (0.1, 0.5), (0.97, 0.5)]


@dataclass(frozen=True)
class Belief:
    """`stretches` are (first, last, probability) for the first position with the bug, in order."""

    stretches: list[tuple[int, int, float]]
    rate: float

    @classmethod
    def after(cls, passes: Mapping[int, int], failures: int, lowest_failure: int) -> "Belief":
        """`passes` counts by position. Each pass at or above the bug's start was luck."""
        lucky = sum(count for position, count in passes.items() if position >= lowest_failure)
        likelihoods = [(rate, prior * rate**failures) for rate, prior in _RATES]
        stretches, last, rate_sum = [], lowest_failure, 0.0
        for below in sorted({0, *(p for p in passes if p < lowest_failure)}, reverse=True):
            weights = [(rate, weight * (1 - rate) ** lucky) for rate, weight in likelihoods]
            stretches.append((below + 1, last, (last - below) * sum(w for _, w in weights)))
            rate_sum += (last - below) * sum(rate * weight for rate, weight in weights)
            last, lucky = below, lucky + passes.get(below, 0)
        # The passing end is only a claim, so the bug may also begin at or before it.
        stretches.append((0, 0, sum(weight * (1 - rate) ** lucky for rate, weight in likelihoods)))
        total = sum(weight for _, _, weight in stretches)
        return cls(
            [(a, b, weight / total) for a, b, weight in reversed(stretches)], rate_sum / total
        )

    def at_or_below(self, position: int) -> float:
        """The probability that the build at this position has the bug."""
        return sum(
            chance * (min(position, last) - first + 1) / (last - first + 1)
            for first, last, chance in self.stretches
            if first <= position
        )

    def most_telling(self) -> tuple[int, float]:
        """The position at which a run tells the most, and its chance of having the bug.

        That is the median for a steady repro. The rarer failures are, the more a pass may be luck,
        and the best chance sinks towards 1/e.
        """
        wanted = 0.37 + 0.13 * self.rate**2
        left = wanted
        for first, last, chance in self.stretches:
            if chance >= left:
                return first + int(left / chance * (last - first + 1)) - 1, wanted
            left -= chance
        return self.stretches[-1][1], wanted
