"""The search for a smaller program: try edits in groups, and keep each group that keeps the bug."""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from torchbisect.engine.checks.check import Seen
from torchbisect.engine.shrink.judge import Judge
from torchbisect.engine.shrink.program import Program, TreeEdit

Edits = Callable[[Program, Collection[int]], Iterable[TreeEdit]]
_Attempt = tuple[list[TreeEdit], Program | None]
ALL = 1 << 10


class Reduction:
    def __init__(
        self,
        first: Program,
        judge: Judge,
        pool: ThreadPoolExecutor,
        workers: int,
        after_test: Callable[[Program], None],
    ) -> None:
        """`after_test` gets the best program so far."""
        self.history = [first]  # each has the bug, and is smaller than the one before it
        self.failed: set[Hashable] = set()  # edits that were tried alone
        self._judge = judge
        self._pool = pool
        self._workers = workers
        self._after_test = after_test
        self._tests: dict[str, Future[Seen | None]] = {}

    @property
    def best(self) -> Program:
        return self.history[-1]

    def go_on_from(self, program: Program, judge: Judge) -> None:
        """Go on from an unrelated program, which this judge has started with."""
        self.history.append(program)
        self._judge = judge
        self._after_test(program)

    def take(self, program: Program) -> bool:
        """Go on from this program if it has the bug, whatever its size."""
        program.stop_if_cancelled()
        if seen := self._test(program).result():
            self.history.append(program)
            self._judge.adopt(program, seen)
        self._after_test(self.best)
        return bool(seen)

    def apply(self, edits: Edits, group_size: int = 1, *, may_grow: bool = False) -> None:
        """Try all edits of one kind. A group doubles after a success, and else halves."""
        while True:
            attempts = self._attempts(edits, group_size, may_grow=may_grow)
            ahead: list[_Attempt] = []
            while True:
                # The other workers test what comes next if this attempt fails.
                ahead += itertools.islice(attempts, self._workers - len(ahead))
                for _, program in ahead:
                    if program:
                        self._test(program)
                if not ahead:
                    return
                group, program = ahead.pop(0)
                if program and self.take(program):
                    self.failed.update(edit.key for edit in group)
                    group_size = 2 * len(group)
                    break
                self.failed.update(edit.key for edit in group if len(group) == 1)

    def _attempts(self, edits: Edits, size: int, *, may_grow: bool) -> Iterator[_Attempt]:
        """The groups to try in turn, as long as each one fails."""
        best, kept = self.best, self._judge.kept

        def after(group: Sequence[TreeEdit]) -> Program | None:
            program = best.after(group, kept)
            return program if program and (may_grow or program.size < best.size) else None

        def untried_edits() -> Iterator[TreeEdit]:
            for edit in edits(best, kept):
                best.stop_if_cancelled()
                if edit.key not in self.failed:
                    yield edit

        if size == ALL:  # a check of each edit would take longer than the run
            if group := _compatible(untried_edits()):
                yield group, after(group)
            size = len(group) // 2
        untried = self._worthwhile(untried_edits(), after)
        first = list(itertools.islice(untried, max(size, 1)))
        group = _compatible(edit for edit, _ in first)
        while len(group) > 1:
            yield group, after(group)
            group = group[: len(group) // 2]
        for edit, program in itertools.chain(first, untried):
            yield [edit], program

    def _worthwhile(
        self, edits: Iterable[TreeEdit], after: Callable[[Sequence[TreeEdit]], Program | None]
    ) -> Iterator[tuple[TreeEdit, Program]]:
        for edit in edits:
            if program := after([edit]):
                yield edit, program
            else:
                self.failed.add(edit.key)

    def _test(self, program: Program) -> Future[Seen | None]:
        if program.text not in self._tests:
            self._tests[program.text] = self._pool.submit(self._judge.test, program)
        return self._tests[program.text]


def _compatible(edits: Iterable[TreeEdit]) -> list[TreeEdit]:
    """Leave out each edit that changes a node which an earlier one changes."""
    group: list[TreeEdit] = []
    changed: set[int] = set()
    for edit in edits:
        if changed.isdisjoint(edit.changes):
            group.append(edit)
            changed.update(edit.changes)
    return group
