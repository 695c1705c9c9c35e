"""Fill one cell of a matrix, from the store or with a new run."""

from dataclasses import replace
from uuid import UUID

from packaging.version import Version

from torchbisect.engine.matrix.cells import Cell, make_cell
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.events import RunEnded
from torchbisect.engine.trials.execute import run_and_store
from torchbisect.engine.trials.reuse import stored_for, stored_suite
from torchbisect.engine.trials.session import Session
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome

_MANY_TESTS = 1000  # fewer are stored at once, so that is not worth a line of progress


def fill_cell(
    session: Session,
    repro: Repro,
    version: Version,
    fixed: FixedInputs,
    *,
    warm: bool,
    worth_a_server: bool = True,
    result_id: UUID | None = None,
) -> Cell:
    """Return a cell from the store, or run it. Without `warm`, only a cold result is reused."""
    if result_id and (done := session.store.result(result_id)):
        return make_cell(repro.name, repro.header, done, cached=False)
    plan = session.pipeline.planner.plan(
        repro, session.pipeline.catalog.build_ref(version, fixed.target), fixed
    )
    if not plan.refusal and repro.pytest_arguments is not None and not repro.test:
        return _fill_suite(session, repro, plan.conditions, result_id)
    if not plan.refusal and not session.options.fresh:
        newest = next(iter(stored_for(session, repro, plan.conditions)), None)
        if newest and (warm or not newest.warm):
            return make_cell(repro.name, repro.header, newest, cached=True)
    warm = warm and worth_a_server and not _hung_last(session.store, repro)
    result = run_and_store(session, repro, plan, warm=warm, result_id=result_id)
    return make_cell(repro.name, repro.header, result, cached=False)


def _hung_last(store: Store, repro: Repro) -> bool:
    """Whether the repro's last run timed out, in which case it should run cold.

    A hang is no faster warm, and a warm result next to a change must be repeated cold.
    """
    return any(
        last.outcome is Outcome.TIMEOUT and last.conditions.revision == repro.revision
        for last in store.results_of(repro.name, 0, 1)
    )


def _fill_suite(
    session: Session, repro: Repro, planned: Conditions, result_id: UUID | None
) -> Cell:
    """Run a pytest command as one cell, and store a result for each of its tests too."""
    if not session.options.fresh and (stored := stored_suite(session, repro, planned)):
        stored = replace(stored, conditions=planned)  # with the `--with` that was asked for
        return make_cell(repro.name, repro.header, stored, cached=True)
    session.progress.stop_if_cancelled()
    whole, parts = session.pipeline.executor.run_suite(repro, planned)
    whole = replace(whole, id=result_id or whole.id)
    if len(parts) < _MANY_TESTS:
        session.store.add_suite(repro, whole, parts)
    else:
        with session.progress.step(f"store {len(parts):,} results on {planned.build}") as report:
            session.store.add_suite(repro, whole, parts, report)
    session.listener(RunEnded(repro.name, whole))
    return make_cell(repro.name, repro.header, whole, cached=False)
