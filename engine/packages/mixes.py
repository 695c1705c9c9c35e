"""A mix is the good environment with some packages at the versions of the bad one."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from packaging.version import Version

from torchbisect.engine.packages.ends import PYTHON, TORCH, EnvironmentEnds
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.pipeline.planner import RunPlan
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Purpose


@dataclass(frozen=True)
class Mix:
    moved: frozenset[str]  # those that were asked for, and those that had to move with them
    conditions: Conditions
    build: BuildRef  # it only names the mix in messages


class Mixes:
    def __init__(self, pipeline: Pipeline, repro: Repro, ends: EnvironmentEnds) -> None:
        self._pipeline, self._repro, self._ends = pipeline, repro, ends
        self._by_request: dict[frozenset[str], Mix | None] = {}
        self._by_moved: dict[frozenset[str], Mix] = {}
        self.good, self.bad = self._end("good", ()), self._end("bad", ends.moved)

    def of(self, moves: Collection[str]) -> Mix | None:
        """None if it does not resolve, even with more of the moves."""
        asked = frozenset(moves)
        if asked not in self._by_request:
            others = set(self._ends.moved) - asked
            tries: list[tuple[frozenset[str], set[str]]] = [(asked, set()), (asked, others)]
            if TORCH in others:
                tries.append((asked | {TORCH}, others))
            found = (self._mix(some, self._plan(some, free)) for some, free in tries)
            self._by_request[asked] = next(filter(None, found), None)
        return self._by_request[asked]

    def requirements(self, moves: Collection[str], free: Collection[str] = ()) -> list[str]:
        """Those in `free` may have either version."""
        ends, found = self._ends, []
        for name in sorted((ends.good.keys() | ends.bad.keys()) - {PYTHON, TORCH}):
            version = (ends.bad if name in moves else ends.good).get(name)
            both = sorted(filter(None, [ends.good.get(name), ends.bad.get(name)]))
            if version and name in free and name not in moves:
                found.append(f"{name}>={both[0]},<={both[-1]}")
            elif version:
                found.append(f"{name}=={version}")
        return [*found, *self._pipeline.options.with_]

    def version(self, name: str, moves: Collection[str]) -> Version:
        return (self._ends.bad if name in moves else self._ends.good)[name]

    def _end(self, side: str, moves: Collection[str]) -> Mix:
        plan = self._plan(moves, ())
        if refusal := plan.refusal:
            raise TorchbisectError(f"the {side} environment cannot be installed: {refusal.reason}")
        mix = self._named(frozenset(moves), plan.conditions, side)
        self._by_request[frozenset(moves)] = mix
        return mix

    def _plan(self, moves: Collection[str], free: Collection[str]) -> RunPlan:
        pipeline = self._pipeline
        target = pipeline.executor.runner.target(str(self.version(PYTHON, moves)))
        like = self.good.conditions.environment if free else None
        fixed = FixedInputs(target, tuple(self.requirements(moves, free)), like=like)
        build = pipeline.catalog.build_ref(self.version(TORCH, moves), target)
        return pipeline.planner.plan(self._repro, build, fixed)

    def _mix(self, asked: frozenset[str], plan: RunPlan) -> Mix | None:
        if refusal := plan.refusal:
            if refusal.outcome is Outcome.ERROR:  # such as an outage, which says nothing of the mix
                raise TorchbisectError(f"a mix of the environments failed: {refusal.reason}")
            return None
        planned = plan.conditions
        assert planned.environment
        has = {n: Version(Version(v).public) for n, v in planned.environment.packages.items()}
        good, bad = self._ends.good, self._ends.bad
        forced = {n for n in set(self._ends.moved) & good.keys() & has.keys() if has[n] != good[n]}
        if any(has[name] != bad.get(name) for name in forced - asked):
            return None
        moved = asked | forced
        return self._by_moved.get(moved) or self._named(moved, planned, "")

    def _named(self, moved: frozenset[str], planned: Conditions, side: str) -> Mix:
        few = ", ".join(sorted(moved)) if len(moved) <= 3 else f"{len(moved)} packages"
        package, name = (
            ("the", f"{side} environment")
            if side
            else ("the good environment", f"with {few} moved")
        )
        marked = replace(planned, purpose=Purpose.MIX)
        build = BuildRef(package, name, planned.build.kind, lambda: planned.build)
        return self._by_moved.setdefault(moved, Mix(moved, marked, build))
