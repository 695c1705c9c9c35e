"""Run a repro and store its result, or install ahead of such a run."""

from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from torchbisect.engine.checks.exit_status import end_alike
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.listener import announce
from torchbisect.engine.trials.reuse import still_valid
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result


def run_and_store(
    pipeline: Pipeline,
    store: Store,
    repro: Repro,
    planned: Conditions | Result,
    *,
    warm: bool,
    result_id: UUID | None = None,
) -> Result:
    """Run a repro, store the result and return it.

    A cold run that disagrees with a warm one turns warm runs off for the repro. A caller that may
    be repeated after a crash passes `result_id`, so that its result is stored only once.
    """
    pipeline.progress.stop_if_cancelled()
    if isinstance(planned, Result):
        result = planned
    else:
        result = pipeline.executor.run(
            repro, planned, warm=warm and not store.is_cold_only(repro.revision)
        )
        if not result.warm and result.outcome is not Outcome.ERROR:
            earlier = still_valid(store.results_under(repro.name, planned), planned.timeout)
            if any(each.warm and not end_alike(each, result) for each in earlier):
                store.turn_warm_off(repro.revision)
                pipeline.progress.notice(
                    f"{repro.name} runs cold from now on: "
                    f"a warm and a cold run disagree on {planned.build}."
                )
    result = replace(result, id=result_id or result.id)
    store.add_result(repro.name, result)
    announce(pipeline.progress, repro.name, result)
    return result


def install_ahead(
    pipeline: Pipeline, store: Store, repro: Repro, planned: Conditions | Result
) -> bool:
    """Install an environment early, and return whether a run will need it.

    Nothing is evicted for it. An error is ignored here, because the run will report it.
    """
    if isinstance(planned, Result) or not (environment := planned.environment):
        return False
    stored = [] if pipeline.options.fresh else store.results_under(repro.name, planned)
    if still_valid(stored, planned.timeout):
        return False
    with suppress(TorchbisectError, OSError):
        if pipeline.cache.has_room_for(environment.base + environment.layer):
            with pipeline.executor.runner.hold(environment):
                pass
    return True
