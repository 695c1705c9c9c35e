"""One cell of a grid: a result, and whether the repro's header expects it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.version import Version

from torchbisect.engine.checks.exit_status import EXIT, is_known_bad
from torchbisect.engine.search.verdict import Verdict, is_flaky
from torchbisect.runners.common.patterns import SlowPatternError
from torchbisect.runners.repro.header import Header
from torchbisect.runners.repro.repro import COLLECTION, PYTEST_ITSELF
from torchbisect.runners.results.inputs import disagreement
from torchbisect.runners.results.result import Outcome, Result


@dataclass(frozen=True)
class Cell:
    repro: str
    result: Result
    cached: bool
    known_bad: bool  # whether the header says that it fails here
    flaky: bool = False  # known only for a stored grid
    problem: str | None = None  # why `known_bad` could not be decided

    @property
    def version(self) -> Version:
        return Version(self.result.conditions.build.version)

    @property
    def verdict(self) -> Verdict:
        return EXIT.verdict(self.result)

    @property
    def is_a_test_that_ran(self) -> bool:
        """A project's command other than pytest counts as one test."""
        is_test = not (self.result.test_id or "").endswith((COLLECTION, PYTEST_ITSELF))
        return is_test and self.result.outcome.is_evidence

    @property
    def is_new_failure(self) -> bool:
        return self.verdict is Verdict.BAD and not self.known_bad

    @property
    def is_unexpected_pass(self) -> bool:
        return self.verdict is Verdict.GOOD and self.known_bad

    @property
    def expected(self) -> bool:
        surprise = self.is_new_failure or self.is_unexpected_pass
        return not surprise and self.result.outcome is not Outcome.ERROR


def make_cell(name: str, header: Header, result: Result, *, cached: bool) -> Cell:
    try:
        return Cell(name, result, cached, is_known_bad(header, result))
    except SlowPatternError as error:  # a stored grid must still be shown
        return Cell(name, result, cached, known_bad=False, problem=f"{name}: known-bad: {error}")


def with_flakiness(cells: Iterable[Cell], results: Iterable[Result]) -> list[Cell]:
    """Mark each cell whose exact conditions gave both a pass and a failure in `results`."""
    alike: dict[object, list[Result]] = {}
    for result in results:
        if (c := result.conditions).environment and EXIT.verdict(result) is not Verdict.UNKNOWN:
            key = c.environment.id, c.build.name, c.runner, c.device, c.variables_hash, c.timeout
            alike.setdefault(key, []).append(result)
    flaky = {run.id for runs in alike.values() for run in runs if _varies(run, runs)}
    return [replace(cell, flaky=cell.result.id in flaky) for cell in cells]


def _varies(run: Result, alike: Iterable[Result]) -> bool:
    comparable = (each for each in alike if not disagreement(run.inputs, each.inputs))
    return is_flaky(map(EXIT.verdict, comparable))
