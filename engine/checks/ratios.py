"""How much larger one series of measurements is than another, and how sure that is."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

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
    base: float  # the median of the series that it is relative to

    @classmethod
    def of(cls, base: Sequence[float], other: Sequence[float]) -> "Ratio":
        """The values are positive and pair up, so the drift of a machine cancels out."""
        from scipy.stats import mstats  # it takes a second to import

        logs = [math.log(b / a) for a, b in zip(base, other, strict=True)]
        low, high = mstats.trimmed_mean_ci(logs, (_TRIMMED, _TRIMMED), alpha=1 - CONFIDENCE)
        value, low, high = (math.exp(min(max(x, -50), 50)) for x in ((low + high) / 2, low, high))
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
