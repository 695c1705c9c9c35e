"""Run mixes of two environments, to find the packages whose move makes the difference."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.check_choice import choose_check
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.setup import asked_check
from torchbisect.engine.checks.check import CheckName, Direction
from torchbisect.engine.checks.exit_status import ExitCheck
from torchbisect.engine.packages.ends import TORCH
from torchbisect.engine.packages.mixes import Mix, Mixes
from torchbisect.engine.search.moves import fewest_moves
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro

_REPEATS = 3  # of a result that the answer rests on, unless the repro is said to be steady


@dataclass(frozen=True)
class Guilty:
    names: list[str]  # empty if the two environments act alike
    moved: frozenset[str]  # those, and the packages that had to move with them
    check: CheckName
    seen: str  # what the repro does in the bad environment
    runs: int


def find_guilty(
    session: Session, repro: Repro, request: Request, mixes: Mixes, since: datetime
) -> Guilty:
    good, bad = mixes.good, mixes.bad
    assert good.conditions.environment
    asked = asked_check(repro, request, session.options)
    fixed = FixedInputs(good.conditions.environment.target)
    ladder = LadderRecorder([], lambda: None, session.progress)
    with BuildRuns(session, repro, fixed, ExitCheck(asked), since, ladder) as runs:
        search = _Search(runs, mixes, steady=request.steady)
        ends = search.adopt(good).build, search.adopt(bad).build
        check = choose_check(runs, asked, ends, *ends, steady=request.steady).check
        runs = runs.judged_by(check.against(good.conditions.measured))  # noqa: PLW2901
        before, after = map(runs.deciding_result, ends)
        for end, result in zip(ends, (before, after), strict=True):
            if why := runs.check.why_unknown(result):
                raise TorchbisectError(f"{repro.name} cannot be judged in the {end.name}: {why}")
        direction, seen = runs.check.direction(before, after), runs.check.describe(after)
        if direction is Direction.FIX:
            raise TorchbisectError(
                f"{repro.name} is worse in the good environment than in the bad one. "
                "Swap --good-env and --bad-env."
            )
        search._runs = runs.judged_by(runs.check.following(before, after)) if direction else runs
        names, moved = search.run() if direction else ([], frozenset())
        return Guilty(names, moved, check.name, seen, search.count)


class _Search:
    def __init__(self, runs: BuildRuns, mixes: Mixes, *, steady: bool) -> None:
        self._runs, self._mixes = runs, mixes
        self._repeats = 1 if steady else _REPEATS
        self._used: dict[frozenset[str], Mix] = {}

    @property
    def count(self) -> int:
        return sum(len(self._runs.results(mix.build)) for mix in self._used.values())

    def adopt(self, mix: Mix) -> Mix:
        self._runs.adopt(mix.build, mix.conditions)
        return self._used.setdefault(mix.moved, mix)

    def run(self) -> tuple[list[str], frozenset[str]]:
        for end in (self._mixes.good, self._mixes.bad):
            self._require_steady(end)
        names = fewest_moves(sorted(self._mixes.bad.moved), self._test)
        mix = self._mixes.of(names)
        assert mix
        if mix.moved != set(names):
            names, mix = self._separate(names, mix)
        self._require_steady(mix)
        return sorted(names), mix.moved

    def _separate(self, names: list[str], mix: Mix) -> tuple[list[str], Mix]:
        """A package that had to move with the guilty ones may be the real cause."""
        for name in [*names, *sorted(mix.moved - set(names))]:
            smaller = self._mixes.of(mix.moved - {name})
            if smaller and smaller.moved < mix.moved and self._test(smaller.moved) is Verdict.BAD:
                mix = smaller
        needed = set(mix.moved)
        # What is left is named by the fewest packages that force all of it, and by torch if it can.
        for name in sorted(needed, key=lambda each: (each == TORCH, each in names, each)):
            rest = self._mixes.of(needed - {name})
            needed -= {name} if rest and rest.moved == mix.moved else set()
        return list(needed), mix

    def _test(self, moves: Collection[str]) -> Verdict:
        mix = self._mixes.of(moves)
        return self._runs.verdict(self.adopt(mix).build) if mix else Verdict.UNKNOWN

    def _require_steady(self, mix: Mix) -> None:
        runs = self._runs
        while not runs.is_measuring and len(runs.results(mix.build)) < self._repeats:
            runs.run(mix.build)
        if len({*map(runs.check.verdict, runs.results(mix.build))} - {Verdict.UNKNOWN}) > 1:
            raise TorchbisectError(
                f"{runs.repro.name} is flaky in {mix.build.package} {mix.build.name}. Seed it, or "
                "let it repeat its test until it fails every time."
            )
