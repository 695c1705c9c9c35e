"""Which stored results can stand in for a new run."""

from collections.abc import Iterable
from dataclasses import replace

from torchbisect.engine.trials.session import Session
from torchbisect.runners.repro.repro import WHOLE_SUITE, Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result


def still_valid(results: Iterable[Result], timeout: float) -> list[Result]:
    """Return the results that a run with this timeout would give again."""

    def is_valid(result: Result) -> bool:
        # A setup problem may have been fixed since.
        if result.outcome is Outcome.ERROR or result.seconds is None:
            return False
        if result.outcome is Outcome.TIMEOUT:
            return timeout <= result.conditions.timeout
        return result.seconds <= timeout or result.conditions.timeout <= timeout

    return [result for result in results if is_valid(result)]


def stored_for(session: Session, repro: Repro, conditions: Conditions) -> list[Result]:
    """The stored results that hold under these conditions, newest first."""
    # Different `--with` values can resolve to the same environment, so label each result with the
    # value that was asked for.
    return [
        replace(result, conditions=replace(result.conditions, with_=conditions.with_))
        for result in still_valid(
            session.store.results_under(repro.name, conditions), conditions.timeout
        )
        if not (result.warm and session.options.cold) and result.test_id != WHOLE_SUITE
    ]
