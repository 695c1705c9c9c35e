"""Runs and wrong answers of the search on simulated histories, beside git-bayesect's.

A history has 2 to 2,048 commits, evenly spread in the logarithm.
Usage: search [HISTORIES]
"""

import sys
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from statistics import mean

import git_bayesect
import numpy as np

from benchmarks._histories import Attempt, History, search
from torchbisect.engine.search.boundary import CONFIDENCE
from torchbisect.engine.search.verdict import Verdict

STEADY, FLAKY = (1.0, 1.0), (0.3, 0.9)


def bayesect(history: History, confidence: float) -> Attempt:
    """Run git-bayesect with its defaults and stopping rule. Its index 0 is the newest commit."""
    bisector, rng, runs = git_bayesect.Bisector([1] * (history.commits + 1)), history.rng(), 0
    bisector.record(0, True)
    bisector.record(history.commits, False)
    with np.errstate(all="ignore"):
        while bisector.distribution.max() < confidence and runs < 1000:
            index = bisector.select()
            bisector.record(index, history.run(history.commits - index, rng) is Verdict.BAD)
            runs += 1
    return Attempt(runs, history.commits - int(bisector.distribution.argmax()) == history.culprit)


def report(name: str, way: Callable[[History], Attempt], histories: list[History]) -> None:
    with Pool() as pool:
        attempts = pool.map(way, histories, chunksize=50)
    beyond = max(a.runs - h.halvings for a, h in zip(attempts, histories, strict=True))
    runs, right = mean(a.runs for a in attempts), mean(a.right for a in attempts)
    print(
        f"{name:52} mean {runs:5.1f} runs, most log2 n + {beyond:<3} right {right:7.2%}", flush=True
    )


def main() -> None:
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10_000)
    steady, flaky = ([History.make(seed, rates) for seed in seeds] for rates in (STEADY, FLAKY))
    report("steady, --steady", partial(search, steady=True), steady)
    for rates in (FLAKY, (0.3, 0.3)):
        broken = [History.make(seed, rates, 0.1) for seed in seeds]
        report(f"fails {rates[0]:.0%} to {rates[1]:.0%}, 10% untestable", search, broken)
    for name, histories in [("steady", steady), ("fails 30% to 90%", flaky)]:
        report(f"{name}: torchbisect at {CONFIDENCE:.1%}", search, histories)
        report(
            f"{name}: git-bayesect at {CONFIDENCE:.1%}",
            partial(bayesect, confidence=CONFIDENCE),
            histories,
        )


if __name__ == "__main__":
    main()
