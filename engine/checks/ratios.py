"""How much larger one series of measurements is than another, and how sure that is."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

CONFIDENCE = 0.99
_TRIMMED = 0.25  # of each end, since a run is now and then disturbed


class Size(Enum):
    LARGER = auto()
    SMALLER = auto()
    SAME = auto()
    UNDECIDED = auto()


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float
    base: float  # the median of the series to which the ratio is relative

    @classmethod
    def of(cls, base: Sequence[float], other: Sequence[float]) -> "Ratio":
        """The values are positive and pair up, so the drift of a machine cancels out."""
        logs = [math.log(b / a) for a, b in zip(base, other, strict=True)]
        mean, margin = _trimmed_mean(logs)
        bounded = (min(max(x, -50), 50) for x in (mean, mean - margin, mean + margin))
        value, low, high = map(math.exp, bounded)
        return cls(value, low, high, statistics.median(base))

    @property
    def inverse(self) -> "Ratio":
        return Ratio(1 / self.value, 1 / self.high, 1 / self.low, self.base * self.value)

    def size(self, threshold: float, least: float = 0, doubt: float = 1) -> Size:
        """A change counts if it is by the factor `threshold`, and also by the amount `least`.

        A value below that is the same even if its interval reaches as far as the factor `doubt`.
        """
        up, down = (
            each._reaches(max(threshold, 1 + least / each.base), doubt)
            for each in (self, self.inverse)
        )
        if up or down:
            return Size.LARGER if up else Size.SMALLER
        return Size.UNDECIDED if None in (up, down) else Size.SAME

    def _reaches(self, factor: float, doubt: float) -> bool | None:
        """The value decides, once the interval ends within half a factor of the other side."""
        if self.value > 1 and self.value >= factor:
            return True if self.low > factor**0.5 else None
        return False if self.high <= max(factor**1.5, doubt) else None


def _trimmed_mean(values: Sequence[float]) -> tuple[float, float]:
    """Return the trimmed mean, and the half width of its interval by Tukey and McLaughlin."""
    count, cut = len(values), int(_TRIMMED * len(values))
    kept = sorted(values)[cut : count - cut]
    if len(kept) < 2:
        return kept[0], math.inf
    winsorized = [min(max(value, kept[0]), kept[-1]) for value in values]
    error = statistics.stdev(winsorized) / ((1 - 2 * _TRIMMED) * math.sqrt(count))
    return statistics.fmean(kept), critical_t(len(kept) - 1) * error


@cache
def critical_t(degrees: int) -> float:
    """Return the t such that Student's distribution has `CONFIDENCE` between -t and t."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _share_within(angle, degrees) < CONFIDENCE:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(high)


def _share_within(angle: float, degrees: int) -> float:
    """Return the probability that |t| < sqrt(degrees) * tan(angle), which is a finite series."""
    sine, cosine = math.sin(angle), math.cos(angle)
    is_odd = degrees % 2 == 1
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(degrees % 2, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + sine * total) * 2 / math.pi if is_odd else sine * total
