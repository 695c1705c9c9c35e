"""Seeded histories with a known culprit, and the search run on them. The tests use them too."""

import math
import random
from dataclasses import dataclass

from torchbisect.engine.search.boundary import CONFIDENCE, Search
from torchbisect.engine.search.verdict import Verdict


@dataclass(frozen=True)
class History:
    """Position 0 is good and `commits` is bad, so there are `commits` suspects."""

    seed: int
    commits: int
    culprit: int
    rate: float
    untestable: frozenset[int]

    @classmethod
    def make(cls, seed: int, rates: tuple[float, float], untestable: float = 0) -> "History":
        rng = random.Random(seed)
        commits = round(2 ** rng.uniform(1, 11))
        culprit, rate = rng.randint(1, commits), rng.uniform(*rates)
        broken = frozenset(p for p in range(1, commits) if rng.random() < untestable)
        return cls(seed, commits, culprit, rate, broken)

    @property
    def halvings(self) -> int:
        return math.ceil(math.log2(self.commits))

    def rng(self) -> random.Random:
        return random.Random(-self.seed - 1)

    def run(self, position: int, rng: random.Random) -> Verdict:
        if position in self.untestable:
            return Verdict.UNKNOWN
        return (
            Verdict.BAD if position >= self.culprit and rng.random() < self.rate else Verdict.GOOD
        )


@dataclass(frozen=True)
class Attempt:
    runs: int  # after the two given ends
    right: bool


def search(history: History, *, steady: bool = False, confidence: float = CONFIDENCE) -> Attempt:
    searching = Search(history.commits + 1, steady=steady, confidence=confidence)
    searching.record(0, Verdict.GOOD)
    searching.record(history.commits, Verdict.BAD)
    rng, runs = history.rng(), 0
    while (position := searching.next()) is not None:
        searching.record(position, history.run(position, rng))
        runs += 1
    found = searching.boundary()
    return Attempt(runs, found is not None and found.clear < history.culprit <= found.bug)
