"""One cell of a grid: a result, and whether the repro's header expects it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from runners.failures.signature import matches
from runners.repro.header import Header
from runners.results.result import Outcome, Result


@dataclass(frozen=True)
class Cell:
    repro: str
    result: Result
    cached: bool
    known_bad: bool  # whether the header says that it fails here
    flaky: bool = False  # known only for a stored grid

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
    rules = [rule for rule in rules if re.search(rule.test, result.test_id or "")]
    if result.failure:
        rules = [rule for rule in rules if matches(rule.match, result.failure)]
    return Cell(name, result, cached, known_bad=bool(rules))


def with_flakiness(cells: Iterable[Cell], results: Iterable[Result]) -> list[Cell]:
    """Marks those whose very conditions gave both a pass and a failure among these results."""
    alike: dict[object, list[Result]] = {}
    for result in results:
        if (c := result.conditions).environment and result.outcome.is_evidence:
            key = c.environment.id, c.build.name, c.runner, c.device, c.variables_hash, c.timeout
            alike.setdefault(key, []).append(result)
    mixed = (runs for runs in alike.values() if len({not run.failure for run in runs}) > 1)
    flaky = {run.id for runs in mixed for run in runs}
    return [replace(cell, flaky=cell.result.id in flaky) for cell in cells]
