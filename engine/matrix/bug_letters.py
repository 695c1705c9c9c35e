"""A letter for each bug of a grid."""

from collections.abc import Iterable
from uuid import UUID

from torchbisect.engine.matrix.cells import Cell
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.same_bug import Strictness, same_bug
from torchbisect.runners.results.result import Outcome, Result


class Bug:
    def __init__(self, number: int, first: Result) -> None:
        self.number = number
        self.first = first
        self.letter = chr(ord("A") + number % 26) + (str(number // 26 + 1) if number >= 26 else "")
        self.wordings: dict[object, Result] = {}

    def covers(self, result: Result, failure: Failure) -> bool:
        """Different tests reach one bug by different lines, so there only the cause counts."""
        return any(
            (result.test_id == other.test_id and same_bug(failure, other.failure))
            or (result.test_id and same_bug(failure, other.failure, Strictness.CAUSE))
            for other in self.wordings.values()
            if other.failure
        )


class Bugs:
    """The distinct bugs of a grid, in order of first appearance. A timeout gets no letter."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.all: list[Bug] = []
        self._by_result: dict[UUID, Bug] = {}
        likely: list[Bug] = []
        for result in (cell.result for cell in cells):
            if (failure := result.failure) and result.outcome is not Outcome.TIMEOUT:
                known = (bug for bug in [*likely, *self.all] if bug.covers(result, failure))
                if not (bug := next(known, None)):
                    self.all.append(bug := Bug(len(self.all), result))
                bug.wordings.setdefault((result.signature, failure.statement), result)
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
