"""Run a repro as often as a check needs, and put the runs together as one result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from uuid import uuid4

from torchbisect.engine.checks.check import Check
from torchbisect.engine.search.verdict import is_flaky
from torchbisect.runners.results.measurements import Measurements, Sample
from torchbisect.runners.results.result import Outcome, Result

Run = Callable[[bool], Result]  # its argument says whether the run may be warm
# Forks share the memory layout of their warm server, and about one layout in twenty is slower by
# 15 to 40%. So a time must come from several servers.
_ROUNDS_PER_SERVER = 2
_LEAST_RUNS, _MOST_RUNS = 3, 12  # to notice that a repro is flaky


def take_samples(
    check: Check,
    run: Run,
    run_baseline: Run | None = None,
    *,
    warm: bool = True,
    stop_servers: Callable[[], None] | None = None,
) -> Result:
    """If a run does not pass, that run is the result."""
    if check.baseline is None:
        return _repeat(check, run)
    if run_baseline is None:  # the build is the baseline itself
        return _combined([run(warm)], [], check.baseline.build_key)
    result = _take_turns(check, run, run_baseline, stop_servers, warm=warm)
    result = result or _take_turns(check, run, run_baseline, None, warm=False)
    assert result
    return result


def turns_out_flaky(
    check: Check, known: Sequence[Result], run_again: Callable[[], Result], seconds: float = 0
) -> bool:
    """Repeat a run a few times, and a quick one more often, as long as `seconds` last."""
    seen, end = list(known), time.monotonic() + seconds
    while len(seen) < _LEAST_RUNS or (len(seen) < _MOST_RUNS and time.monotonic() < end):
        seen.append(run_again())
    return is_flaky(map(check.verdict, seen))


def _repeat(check: Check, run: Run) -> Result:
    """The first run is cold. Warm runs share their addresses, which would hide that noise."""
    runs = [run(False)]
    while runs[-1].outcome is Outcome.PASS and check.needs_more_runs(_combined(runs, [], None)):
        runs.append(run(True))
    return _combined(runs, [], None)


def _take_turns(
    check: Check,
    run: Run,
    run_baseline: Run,
    stop_servers: Callable[[], None] | None,
    *,
    warm: bool,
) -> Result | None:
    """Returns None if only some runs could be warm, since those cannot be compared."""
    assert check.baseline
    ours: list[Result] = []
    theirs: list[Result] = []
    while True:
        turns = [(ours, run), (theirs, run_baseline)]
        for done, start in turns if len(ours) % 2 else turns[::-1]:  # each goes first in turn
            done.append(result := start(warm))
            if result.outcome is not Outcome.PASS and done is ours:
                return _combined(ours, [], check.baseline.build_key)
            if result.outcome is not Outcome.PASS:
                why = f"the baseline, {check.baseline.build}, did not pass: {result.signature}"
                return Result((ours or [run(warm)])[0].conditions, Outcome.ERROR, reason=why)
        if len({each.warm for each in ours + theirs}) > 1:
            return None
        if not check.needs_more_runs(result := _combined(ours, theirs, check.baseline.build_key)):
            return result
        if stop_servers and check.varies_by_server and len(ours) % _ROUNDS_PER_SERVER == 0:
            stop_servers()


def _combined(runs: list[Result], baseline_runs: list[Result], baseline: str | None) -> Result:
    def samples(results: list[Result]) -> tuple[Sample, ...]:
        return tuple(next(iter(each.samples), Sample()) for each in results)

    if runs[-1].outcome is not Outcome.PASS:
        return runs[-1]
    warnings = runs[0].measurements.warnings if runs[0].measurements else ()
    measurements = Measurements(samples(runs), warnings, baseline, samples(baseline_runs))
    return replace(runs[0], measurements=measurements, id=uuid4(), finished=runs[-1].finished)
