"""Decide from runs of mixes which moves make the difference. It does no I/O.

A move is blamed only if two runs differ in nothing else, and one of them shows the bug. Where no
such pair can be run, the moves in which the closest pair differs are blamed as a group.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from torchbisect.engine.search.moves import fewest_moves
from torchbisect.engine.search.verdict import Verdict

Moves = frozenset[str]
# The moves that the resolver makes when it is asked for these. None if it finds no way.
Fit = Callable[[Collection[str]], Moves | None]
# The verdict of exactly these moves, even if the packages declare that they do not fit.
Test = Callable[[Moves], Verdict]


@dataclass(frozen=True)
class Blame:
    moved: Moves  # the fewest moves that showed the bug
    groups: list[Moves]  # without any one of these, the rest of `moved` did not show it

    @property
    def needed(self) -> Moves:
        """The moves that could not be left out, though no run speaks against them."""
        return self.moved.difference(*self.groups)


class BlameSearch:
    """No moves are known to be good, and all of them to be bad."""

    def __init__(self, moves: Moves, added: Moves, fit: Fit, test: Test) -> None:
        """`added` are the moves that add a package."""
        self._added, self._fit, self._test = added, fit, test
        self._verdicts = {Moves(): Verdict.GOOD, moves: Verdict.BAD}
        self.fewest = moves

    def run(self) -> Blame:
        halved = None
        while True:
            if self.fewest != halved and self._fit(self.fewest) == self.fewest:
                fewest_moves(sorted(self.fewest), self._verdict_with_dragged)
                halved = self.fewest
            before = self._blame()
            self._leave_out_each()
            if self._blame() == before:
                self._split_groups()
            if self._blame() == before:
                return before

    def _leave_out_each(self) -> None:
        """Test the mix without each move, and without the moves that would drag it along."""
        moved = self.fewest
        # Added packages are many and seldom drag another, so the resolver is not asked about them.
        dragged = [Moves([name]) for name in moved & self._added]
        dragged += [moved & (self._fit([name]) or Moves()) | {name} for name in moved - self._added]
        rests = {Moves().union(*(each for each in dragged if name not in each)) for name in moved}
        for rest in sorted(rests, key=lambda each: (-len(each), sorted(each))):
            if rest == moved or any(rest <= good for good in self._good_parts()):
                continue
            if self._verdict(rest) is Verdict.BAD:
                return

    def _split_groups(self) -> None:
        """Move one package of a group without the others, and the others without it."""
        blame = self._blame()
        for group in blame.groups:
            for name in sorted(group):
                for mix in (blame.moved - group | {name}, blame.moved - {name}):
                    self._verdict(mix)
                    if self._blame() != blame:
                        return

    def _blame(self) -> Blame:
        differences = {self.fewest - good for good in self._good_parts()}
        groups: list[Moves] = []
        for difference in sorted(differences, key=lambda each: (len(each), sorted(each))):
            if all(difference.isdisjoint(group) for group in groups):
                groups.append(difference)
        return Blame(self.fewest, groups)

    def _good_parts(self) -> list[Moves]:
        good = (moved for moved, verdict in self._verdicts.items() if verdict is Verdict.GOOD)
        return [moved for moved in good if moved < self.fewest]

    def _verdict_with_dragged(self, asked: Collection[str]) -> Verdict:
        moved = self._fit(asked)
        return Verdict.UNKNOWN if moved is None else self._verdict(moved)

    def _verdict(self, moved: Moves) -> Verdict:
        if moved not in self._verdicts:
            self._verdicts[moved] = self._test(moved)
        if self._verdicts[moved] is Verdict.BAD and len(moved) < len(self.fewest):
            self.fewest = moved
        return self._verdicts[moved]
