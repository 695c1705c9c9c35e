"""Seeded pairs of environments whose packages drag others along. The tests use them too."""

import random
from collections.abc import Collection
from dataclasses import dataclass

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.packages import wording
from torchbisect.engine.packages.blame import BlameSearch, Moves
from torchbisect.engine.packages.ends import EnvironmentEnds
from torchbisect.engine.search.verdict import Verdict

Needs = frozenset[tuple[str, str]]  # the first package cannot move without the second


@dataclass(frozen=True)
class Environments:
    moves: Moves
    added: Moves  # those that only the bad environment has
    causes: list[Moves]  # the bug shows once all packages of any one of these have moved
    declared: Needs  # what the resolver knows
    real: Needs  # a mix that breaks one of these does not load
    unresolvable: Moves  # the resolver finds no way to move one of these without the rest

    @classmethod
    def make(cls, seed: int) -> "Environments":
        rng = random.Random(seed)
        names = [f"p{n:02}" for n in range(round(2 ** rng.uniform(1, 6)))]
        # Ties matter most around the guilty packages, so both are drawn from a few.
        near = rng.sample(names, min(len(names), rng.randint(2, 8)))
        sizes = rng.choice([[1], [1], [1], [1], [2], [1, 1], [2, 1]])
        declared, real = set(), set()
        for _ in range(rng.randint(0, 8)):
            first, second = rng.sample(rng.choice([near, near, names]), 2)
            pairs = {(first, second), (second, first)} if rng.random() < 0.4 else {(first, second)}
            declared |= pairs if rng.random() < 0.85 else set()
            real |= {pair for pair in sorted(pairs) if rng.random() < 0.5}
        return cls(
            Moves(names),
            Moves(name for name in names if rng.random() < 0.2),
            [Moves(rng.sample(near, size)) for size in sizes],
            frozenset(declared),
            frozenset(real),
            Moves(rng.sample(names, 2) if rng.random() < 0.1 else ()),
        )

    def fit(self, asked: Collection[str]) -> Moves | None:
        moved = Moves(asked)
        while more := {second for first, second in self.declared if first in moved} - moved:
            moved |= more
        return moved if self.unresolvable <= moved or not self.unresolvable & moved else None

    def verdict(self, moved: Moves) -> Verdict:
        if any(first in moved and second not in moved for first, second in self.real):
            return Verdict.OTHER
        return Verdict.BAD if any(cause <= moved for cause in self.causes) else Verdict.GOOD


@dataclass(frozen=True)
class Attempt:
    runs: int  # after the two given ends
    has_group: bool
    faults: list[str]  # what the answer says that is not true


def search(truth: Environments) -> Attempt:
    """Run the real search, and check its first line, its sentence and its JSON."""
    tested = []

    def test(moved: Moves) -> Verdict:
        tested.append(moved)
        return truth.verdict(moved)

    blame = BlameSearch(truth.moves, truth.added, truth.fit, test).run()
    good = dict.fromkeys(truth.moves - truth.added, Version("1"))
    ends = EnvironmentEnds(good, dict.fromkeys(truth.moves, Version("2")), [])
    groups = [wording.moves_of(sorted(group), ends) for group in blame.groups]
    answer = Bisection(
        repro="repro",
        request=Request(),
        status="done",
        packages=[move for group in groups for move in group],
        conclusion=wording.conclusion(groups, blame.needed, ends),
    )
    return Attempt(
        len(tested),
        any(each.tied_to for each in answer.packages),
        _faults(answer, truth),
    )


def _faults(answer: Bisection, truth: Environments) -> list[str]:
    guilty = Moves().union(*truth.causes)
    blamed, _, needed = answer.conclusion.partition("makes the difference")
    faults = [] if answer.packages else ["no package is named"]
    for each in answer.packages:
        group = sorted([each.name, *each.tied_to])
        if guilty.isdisjoint(group):
            faults.append(f"{group} is blamed, but is innocent")
        is_told = f"{' and '.join(group)} could only be moved as a group" in answer.summary
        if is_told != bool(each.tied_to) or (each.tied_to and "the group of" not in blamed):
            faults.append(f"the text and the JSON disagree on whether {group} is a group")
    named, first = (Moves(n for n in truth.moves if n in text) for text in (blamed, needed))
    if named != {name for name in truth.moves if name in answer.summary}:
        faults.append("the first line names other packages than the sentence")
    if truth.verdict(named | first) is not Verdict.BAD:
        faults.append("the named moves do not show the bug")
    if any(cause <= first for cause in truth.causes):
        faults.append("the moves that are said to make no difference make one")
    if "alone" in blamed and named not in truth.causes:
        faults.append(f"{sorted(named)} is blamed alone, but does not cause it alone")
    return faults
