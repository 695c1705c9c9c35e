"""Estimate where the bug begins, when a build that has it fails only some of the time.

A build without the bug never shows it. A build with the bug shows it at an unknown rate, so each
possible rate is weighted by how well it explains the runs so far.
"""

from collections.abc import Mapping
from dataclasses import dataclass

# Pairs of a failure rate and its prior weight. A rate of 1 gets less weight than experience
# suggests, because a search goes wrong when it mistakes a flaky repro for a steady one.
_RATES = [
    *((1.0, 2.0), (0.97, 0.5)),
    *((rate / 10, 1.0) for rate in range(2, 10)),
    *((0.1, 0.5), (0.05, 0.5), (0.02, 0.25)),
]


@dataclass(frozen=True)
class Belief:
    """`stretches` are (first, last, probability) for the first position with the bug, in order."""

    stretches: list[tuple[int, int, float]]
    rate: float

    @classmethod
    def after(cls, passes: Mapping[int, int], failures: int, lowest_failure: int) -> "Belief":
        """Return the belief after these runs. `passes` counts the passes at each position.

        A pass at or above the first position with the bug happened by chance.
        """
        chance_passes = sum(
            count for position, count in passes.items() if position >= lowest_failure
        )
        likelihoods = [(rate, prior * rate**failures) for rate, prior in _RATES]
        stretches, last, rate_sum = [], lowest_failure, 0.0
        for below in sorted({0, *(p for p in passes if p < lowest_failure)}, reverse=True):
            weights = [(rate, weight * (1 - rate) ** chance_passes) for rate, weight in likelihoods]
            stretches.append((below + 1, last, (last - below) * sum(w for _, w in weights)))
            rate_sum += (last - below) * sum(rate * weight for rate, weight in weights)
            last, chance_passes = below, chance_passes + passes.get(below, 0)
        # The good end may have passed by chance, so the bug may also begin at or before it.
        stretches.append(
            (0, 0, sum(weight * (1 - rate) ** chance_passes for rate, weight in likelihoods))
        )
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

    def most_informative(self) -> tuple[int, float]:
        """Return the most informative position to run, and its probability of having the bug.

        That is the median for a steady repro. The rarer failures are, the less a pass proves, and
        the best probability falls towards 1/e.
        """
        target = 0.37 + 0.13 * self.rate**2
        left = target
        for first, last, chance in self.stretches:
            if chance >= left:
                return first + int(left / chance * (last - first + 1)) - 1, target
            left -= chance
        return self.stretches[-1][1], target
