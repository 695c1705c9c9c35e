"""Which stored results can stand in for a new run."""

from collections.abc import Iterable
from dataclasses import replace

from runners.pipeline.pipeline import Pipeline
from runners.repro.repro import WHOLE_SUITE, Repro
from runners.results.result import Conditions, Outcome, Result
from service.store.store import Store


def still_valid(results: Iterable[Result], timeout: float) -> list[Result]:
    """Those that a run with this limit would give again."""

    def holds(result: Result) -> bool:
        if result.outcome is Outcome.ERROR or result.seconds is None:  # ours, and may be mended
            return False
        if result.outcome is Outcome.TIMEOUT:
            return timeout <= result.conditions.timeout
        return result.seconds <= timeout or result.conditions.timeout <= timeout

    return [result for result in results if holds(result)]


def stored_for(
    pipeline: Pipeline, store: Store, repro: Repro, conditions: Conditions
) -> list[Result]:
    """The stored results that hold under these conditions, newest first."""
    # Two `--with` can come to the same environment; a result keeps the one that was asked for.
    return [
        replace(result, conditions=replace(result.conditions, with_=conditions.with_))
        for result in still_valid(store.results_under(repro.name, conditions), conditions.timeout)
        if not (result.warm and pipeline.options.cold) and result.test_id != WHOLE_SUITE
    ]
