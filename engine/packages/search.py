"""Run mixes of two environments, to find the packages whose move makes the difference."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial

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
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.trials.sampling import turns_out_flaky
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.common.words import counted
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro


@dataclass(frozen=True)
class Guilty:
    names: list[str]  # empty if the two environments act alike, or if the search stopped
    moved: frozenset[str]  # those and what had to move with them, or else the fewest so far
    check: CheckName
    seen: str  # what the repro does in the bad environment
    runs: int
    stopped: Stop | None = None


def find_guilty(
    session: Session, repro: Repro, request: Request, mixes: Mixes, since: datetime
) -> Guilty:
    good, bad = mixes.good, mixes.bad
    assert good.conditions.environment
    asked = asked_check(repro, request, session.options)
    fixed = FixedInputs(good.conditions.environment.target)
    ladder = LadderRecorder([], lambda: None, session.progress)
    with BuildRuns(session, repro, fixed, ExitCheck(asked), since, ladder) as first:
        for mix in (good, bad):
            first.adopt(mix.build, mix.conditions)
        ends = good.build, bad.build
        check = choose_check(first, asked, ends, *ends, steady=request.steady).check
        runs = first.judged_by(check.against(good.conditions.measured))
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
        if direction is None:
            count = sum(len(runs.results(end)) for end in ends)
            return Guilty([], frozenset(), check.name, seen, count)
        runs = runs.judged_by(runs.check.following(before, after))
        with session.progress.step("look for the guilty packages") as show:
            search = _MixSearch(runs, mixes, show, steady=request.steady)
            with session.budget.part(request.budget).up_to():
                names, moved = search.run()
                return Guilty(names, moved, check.name, seen, search.count)
        return Guilty([], search.fewest, check.name, seen, search.count, Stop.BUDGET)


class _MixSearch:
    def __init__(
        self, runs: BuildRuns, mixes: Mixes, show: Callable[[str], None], *, steady: bool
    ) -> None:
        self._runs, self._mixes, self._show = runs, mixes, show
        self._is_steady = steady or runs.is_measuring
        self._used = {mix.moved: mix for mix in (mixes.good, mixes.bad)}
        self.fewest = mixes.bad.moved  # the smallest set of moves that has shown the bug

    @property
    def count(self) -> int:
        return sum(len(self._runs.results(mix.build)) for mix in self._used.values())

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
            if rest and rest.moved == mix.moved:
                needed.remove(name)
        return list(needed), mix

    def _test(self, moves: Collection[str]) -> Verdict:
        self._runs.session.progress.stop_if_cancelled()
        if (mix := self._mixes.of(moves)) is None:
            return Verdict.UNKNOWN
        self._runs.adopt(mix.build, mix.conditions)
        self._used.setdefault(mix.moved, mix)
        total = counted(len(self._mixes.bad.moved), "package")
        self._show(f"mix {len(self._used)}: {len(self.fewest)} of {total} left")
        verdict = self._runs.verdict(mix.build)
        if verdict is Verdict.BAD:
            self.fewest = min(self.fewest, mix.moved, key=len)
        return verdict

    def _require_steady(self, mix: Mix) -> None:
        runs, build = self._runs, mix.build
        if self._is_steady:
            return
        if turns_out_flaky(runs.check, runs.results(build), partial(runs.run, build)):
            raise TorchbisectError(
                f"{runs.repro.name} is flaky in {build.package} {build.name}. Seed it, or "
                "let it repeat its test until it fails every time."
            )
