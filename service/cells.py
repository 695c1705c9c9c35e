"""One cell of a grid: a stored result where one still holds, and else a new run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from runners.builds.target import Target
from runners.header import Header
from runners.lab import Lab
from runners.repro import Repro
from runners.result import Conditions, Outcome, Result
from service.store.store import Store


@dataclass(frozen=True)
class Cell:
    repro: str
    result: Result
    cached: bool
    known_bad: bool  # whether the header says that it fails here

    @property
    def version(self) -> Version:
        return Version(self.result.conditions.build.version)

    @property
    def is_new_failure(self) -> bool:
        return self.result.outcome.is_failure and not self.known_bad

    @property
    def is_unexpected_pass(self) -> bool:
        return self.result.outcome is Outcome.PASS and self.known_bad

    @property
    def expected(self) -> bool:
        surprise = self.is_new_failure or self.is_unexpected_pass
        return not surprise and self.result.outcome is not Outcome.ERROR


def make_cell(name: str, header: Header, result: Result, *, cached: bool) -> Cell:
    environment = result.conditions.environment
    rules = [
        r for r in header.options.known_bad if environment and r.applies_to(environment.packages)
    ]
    if result.failure:
        texts = [result.signature or "", *(f"{e.type}: {e.message}" for e in result.failure.chain)]
        rules = [rule for rule in rules if any(re.search(rule.match, text) for text in texts)]
    return Cell(name, result, cached, known_bad=bool(rules))


def still_valid(results: Iterable[Result], timeout: float) -> list[Result]:
    """Those that a run with this limit would give again."""

    def holds(result: Result) -> bool:
        if result.outcome is Outcome.ERROR or result.seconds is None:  # ours, and may be mended
            return False
        if result.outcome is Outcome.TIMEOUT:
            return timeout <= result.conditions.timeout
        return result.seconds <= timeout or result.conditions.timeout <= timeout

    return [result for result in results if holds(result)]


class Tester:
    """Fills cells on one Python, and stores each result the moment that it is known."""

    def __init__(self, lab: Lab, store: Store, target: Target) -> None:
        self.lab = lab
        self.store = store
        self.target = target

    def cell(
        self, repro: Repro, version: Version, with_: tuple[str, ...], *, fresh: bool = False
    ) -> Cell:
        self.lab.progress.stop_if_cancelled()
        planned = self.lab.plan(repro, version, self.target, with_)
        if isinstance(planned, Conditions) and not (fresh or self.lab.options.fresh):
            for stored in still_valid(
                self.store.results_under(repro.name, planned), planned.timeout
            ):
                # Two `--with` can come to the same environment; the cell keeps the one asked for.
                result = replace(stored, conditions=replace(stored.conditions, with_=with_))
                return make_cell(repro.name, repro.header, result, cached=True)
        result = self.lab.run(repro, planned) if isinstance(planned, Conditions) else planned
        self.store.add_result(repro.name, result)
        return make_cell(repro.name, repro.header, result, cached=False)
