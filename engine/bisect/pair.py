"""A good and a bad build that are known to differ, on which variants of a script can be run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from torchbisect.engine.bisect.build_runs import BuildRuns, WarmDisagreedError
from torchbisect.engine.bisect.check_choice import choose_check
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.releases.rung import ReleasePlan, plan_releases
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.setup import asked_check, catalog_in, choose_fixed_inputs
from torchbisect.engine.checks.check import Check, Direction
from torchbisect.engine.checks.exit_status import EXIT, ExitCheck
from torchbisect.engine.checks.time_and_memory import CostCheck
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.builds.versions import AnyCatalog
from torchbisect.runners.common.errors import BadInputError, TorchbisectError
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

GOOD, BAD = 0, 1
_REPEAT_SECONDS, _LEAST_REPEATS, _MOST_REPEATS = 3, 2, 12  # of each build, to notice flakiness


class NoSteadyDifferenceError(TorchbisectError):
    """The repro acts alike on the two builds, or is flaky."""


@dataclass(frozen=True)
class Pair:
    runs: BuildRuns
    catalog: AnyCatalog
    builds: tuple[BuildRef, BuildRef]
    results: tuple[Result, Result]
    conditions: tuple[Conditions, Conditions]  # of runs that are not measured
    check: Check  # it follows this one difference

    def name(self, side: int) -> str:
        return self.builds[side].name


def require_both_ends(request: Request, verb: str) -> None:
    for field in ("good", "bad"):
        if getattr(request, field) is None:
            raise BadInputError(f"{verb} needs --good and --bad. `bisect` finds them.", field)


@contextmanager
def open_pair(session: Session, repro: Repro, request: Request) -> Iterator[Pair]:
    """Stored results are used. Raises NoSteadyDifferenceError before any long work."""
    catalog = catalog_in(session.pipeline, repro, request)
    session.progress.status = ""  # that of a bisection which has ended
    whole = plan_releases(request, catalog)
    assert whole.good
    assert whole.bad
    plan = ReleasePlan(sorted([whole.good, whole.bad]), [], whole.good, whole.bad)
    fixed = choose_fixed_inputs(session.pipeline, repro, request, plan)
    good, bad = (catalog.build_ref(end, fixed.target) for end in (whole.good, whole.bad))
    ends = (good, bad) if whole.good < whole.bad else (bad, good)
    asked, now = asked_check(repro, request, session.options), datetime.now(UTC)
    ladder = LadderRecorder([], lambda: None, session.progress)
    with BuildRuns(session, repro, fixed, ExitCheck(asked), now, ladder) as runs:
        runs.hold_dependencies(ends[::-1])
        conditions = _plan_both(runs, good, bad)
        try:
            check = choose_check(runs, asked, ends, good, bad, steady=request.steady).check
        except WarmDisagreedError as build:
            raise _flaky(repro, str(build)) from None
        runs = runs.judged_by(check.against(conditions[GOOD].measured))  # noqa: PLW2901
        results = runs.deciding_result(good), runs.deciding_result(bad)
        pair = Pair(runs, catalog, (good, bad), results, conditions, runs.check)
        if not (request.steady or runs.is_measuring):
            _require_steady(pair)
        _require_difference(pair)
        yield replace(pair, check=runs.check.following(*results))


def _plan_both(runs: BuildRuns, *builds: BuildRef) -> tuple[Conditions, Conditions]:
    good, bad = (runs.pipeline.planner.plan(runs.repro, build, runs.fixed) for build in builds)
    for planned in (good, bad):
        if isinstance(planned, Result):
            raise _cannot_run(runs.repro, planned, planned.reason)
    assert isinstance(good, Conditions)
    assert isinstance(bad, Conditions)
    return good, bad


def _require_steady(pair: Pair) -> None:
    runs, run = pair.runs, pair.runs.pipeline.executor.run_trial
    for side, first in enumerate(pair.results):
        seen, end = runs.results(pair.builds[side]), time.monotonic() + _REPEAT_SECONDS
        most = _MOST_REPEATS * (first.outcome not in (Outcome.TIMEOUT, Outcome.ERROR, Outcome.SKIP))
        with runs.pipeline.progress.step(f"check that {pair.name(side)} always acts alike"):
            while len(seen) < most and (len(seen) <= _LEAST_REPEATS or time.monotonic() < end):
                seen.append(run(runs.repro, pair.conditions[side], warm=runs.may_be_warm))
        if {Verdict.GOOD, Verdict.BAD} <= {*map(EXIT.verdict, seen)}:
            raise _flaky(runs.repro, pair.name(side))


def _require_difference(pair: Pair) -> None:
    repro, check, (good, bad) = pair.runs.repro, pair.check, pair.results
    for result in pair.results:
        if why := check.why_unknown(result):
            raise _cannot_run(repro, result, why)
    names = f"{pair.builds[GOOD].package} {pair.name(GOOD)} and {pair.name(BAD)}"
    direction = check.direction(good, bad)
    if direction is Direction.FIX:
        raise NoSteadyDifferenceError(
            f"{repro.name} is worse on {pair.name(GOOD)}, which was given as good, than on "
            f"{pair.name(BAD)}. Swap --good and --bad."
        )
    if direction is None:
        what = check.quantities[0].name if isinstance(check, CostCheck) else "output"
        how = f"it fails on both with {bad.signature}" if bad.failure else "it passes on both"
        how = f"its {what} is the same" if pair.runs.is_measuring else how
        raise NoSteadyDifferenceError(f"{repro.name} does not differ between {names}: {how}")


def _cannot_run(repro: Repro, result: Result, why: str | None) -> TorchbisectError:
    return TorchbisectError(f"{repro.name} cannot be judged on {result.conditions.build}: {why}")


def _flaky(repro: Repro, build: str) -> NoSteadyDifferenceError:
    return NoSteadyDifferenceError(
        f"{repro.name} is flaky: it both passed and failed on {build}. Seed it, or let it repeat "
        "its test until it fails every time."
    )
