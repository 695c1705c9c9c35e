"""A letter for each bug of a grid."""

from collections.abc import Iterable
from uuid import UUID

from runners.failures.failure import Failure
from runners.failures.same_bug import same_bug
from runners.results.result import Outcome, Result
from service.matrix.cells import Cell


class Bug:
    def __init__(self, number: int, first: Result) -> None:
        self.number = number
        self.first = first
        self.letter = chr(ord("A") + number % 26) + (str(number // 26 + 1) if number >= 26 else "")
        self.wordings: dict[object, Failure] = {}


class Bugs:
    """The distinct bugs of a grid, in order of first appearance. A timeout gets no letter."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.all: list[Bug] = []
        self._by_result: dict[UUID, Bug] = {}
        likely: list[Bug] = []
        for result in (cell.result for cell in cells):
            if (failure := result.failure) and result.outcome is not Outcome.TIMEOUT:
                known = (b for b in [*likely, *self.all] if _is_among(failure, b.wordings.values()))
                if not (bug := next(known, None)):
                    self.all.append(bug := Bug(len(self.all), result))
                bug.wordings.setdefault((result.signature, failure.statement), failure)
                self._by_result[result.id], likely = bug, [bug]

    def of(self, result: Result) -> Bug | None:
        return self._by_result.get(result.id)

    def legend(self) -> list[tuple[Bug, str]]:
        """Describe each bug. Bugs that share a signature also get their line in the repro."""
        signatures = [bug.first.signature for bug in self.all]
        legend = []
        for bug, signature in zip(self.all, signatures, strict=True):
            place = bug.first.failure and bug.first.failure.statement
            is_shared = signatures.count(signature) > 1
            where = f" ({place.file}, line {place.line})" if place and is_shared else ""
            legend.append((bug, f"{signature}{where}"))
        return legend


def _is_among(failure: Failure, others: Iterable[Failure]) -> bool:
    return any(same_bug(failure, other) for other in others)
