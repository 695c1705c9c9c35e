"""One cell of a grid: a stored result where one still holds, and else a new run."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import UUID

from packaging.version import Version

from runners.common.errors import TorchbisectError
from runners.failures.signature import matches
from runners.pipeline.lab import Lab
from runners.pipeline.requirements import FixedInputs
from runners.repro.header import Header
from runners.repro.repro import WHOLE_SUITE, Repro
from runners.results.result import Conditions, Outcome, Result
from service.checks.changes import direction_between
from service.store.store import Store


@dataclass(frozen=True)
class Cell:
    repro: str
    result: Result
    cached: bool
    known_bad: bool  # whether the header says that it fails here
    flaky: bool = False  # known only for a stored grid

    @property
    def version(self) -> Version:
        return Version(self.result.conditions.build.version)

    @property
    def is_new_failure(self) -> bool:
        return self.result.outcome.is_failure and not self.known_bad

    @property
    def is_unexpected_pass(self) -> bool:
        return self.result.outcome is Outcome.PASS and self.known_bad

    @property
    def expected(self) -> bool:
        surprise = self.is_new_failure or self.is_unexpected_pass
        return not surprise and self.result.outcome is not Outcome.ERROR


def make_cell(name: str, header: Header, result: Result, *, cached: bool) -> Cell:
    environment = result.conditions.environment
    rules = [
        r for r in header.options.known_bad if environment and r.applies_to(environment.packages)
    ]
    rules = [rule for rule in rules if re.search(rule.test, result.test_id or "")]
    if result.failure:
        rules = [rule for rule in rules if matches(rule.match, result.failure)]
    return Cell(name, result, cached, known_bad=bool(rules))


def with_flakiness(cells: Iterable[Cell], results: Iterable[Result]) -> list[Cell]:
    """Marks those whose very conditions gave both a pass and a failure among these results."""
    alike: dict[object, list[Result]] = {}
    for result in results:
        if (c := result.conditions).environment and result.outcome.is_evidence:
            key = c.environment.id, c.build.name, c.runner, c.device, c.variables_hash, c.timeout
            alike.setdefault(key, []).append(result)
    mixed = (runs for runs in alike.values() if len({not run.failure for run in runs}) > 1)
    flaky = {run.id for runs in mixed for run in runs}
    return [replace(cell, flaky=cell.result.id in flaky) for cell in cells]


def still_valid(results: Iterable[Result], timeout: float) -> list[Result]:
    """Those that a run with this limit would give again."""

    def holds(result: Result) -> bool:
        if result.outcome is Outcome.ERROR or result.seconds is None:  # ours, and may be mended
            return False
        if result.outcome is Outcome.TIMEOUT:
            return timeout <= result.conditions.timeout
        return result.seconds <= timeout or result.conditions.timeout <= timeout

    return [result for result in results if holds(result)]


def stored_for(lab: Lab, store: Store, repro: Repro, conditions: Conditions) -> list[Result]:
    """The stored results that hold under these conditions, newest first."""
    # Two `--with` can come to the same environment; a result keeps the one that was asked for.
    return [
        replace(result, conditions=replace(result.conditions, with_=conditions.with_))
        for result in still_valid(store.results_under(repro.name, conditions), conditions.timeout)
        if not (result.warm and lab.options.cold) and result.test_id != WHOLE_SUITE
    ]


def run_and_store(
    lab: Lab,
    store: Store,
    repro: Repro,
    planned: Conditions | Result,
    *,
    warm: bool,
    result_id: UUID | None = None,
) -> Result:
    """A cold run that disagrees with a warm one turns warm runs off for the repro.

    Work that may be done over after a crash gives a `result_id`, so that it is stored only once.
    """
    lab.progress.stop_if_cancelled()
    if isinstance(planned, Result):
        result = planned
    else:
        result = lab.run(repro, planned, warm=warm and not store.is_cold_only(repro.revision))
        if not result.warm and result.outcome is not Outcome.ERROR:
            earlier = still_valid(store.results_under(repro.name, planned), planned.timeout)
            if any(each.warm and not _agree(each, result) for each in earlier):
                store.turn_warm_off(repro.revision)
                lab.progress.notice(
                    f"{repro.name} runs cold from now on: "
                    f"a warm and a cold run disagree on {planned.build}."
                )
    result = replace(result, id=result_id or result.id)
    store.add_result(repro.name, result)
    lab.progress.ran(repro.name, result)
    return result


def install_ahead(lab: Lab, store: Store, repro: Repro, planned: Conditions | Result) -> bool:
    """Gives whether a run will need it. Nothing is evicted, and an error waits for that run."""
    if isinstance(planned, Result) or not (environment := planned.environment):
        return False
    stored = [] if lab.options.fresh else store.results_under(repro.name, planned)
    if still_valid(stored, planned.timeout):
        return False
    with suppress(TorchbisectError, OSError):
        if lab.cache.has_room_for(environment.base + environment.layer):
            with lab.runner.hold(environment):
                pass
    return True


def _agree(a: Result, b: Result) -> bool:
    return a.outcome is b.outcome and direction_between(a, b) is None


def fill_cell(
    lab: Lab,
    store: Store,
    repro: Repro,
    version: Version,
    setting: FixedInputs,
    *,
    warm: bool,
    worth_a_server: bool = True,
    result_id: UUID | None = None,
) -> Cell:
    """Without `warm`, the newest stored result will do only if it is cold."""
    if result_id and (done := store.result(result_id)):
        return make_cell(repro.name, repro.header, done, cached=False)
    planned = lab.plan(repro, lab.catalog.build_ref(version, setting.target), setting)
    if isinstance(planned, Conditions) and repro.pytest_arguments is not None and not repro.test:
        return _fill_suite(lab, store, repro, planned, result_id)
    if isinstance(planned, Conditions) and not lab.options.fresh:
        for stored in stored_for(lab, store, repro, planned)[:1]:
            if warm or not stored.warm:
                return make_cell(repro.name, repro.header, stored, cached=True)
    warm = warm and worth_a_server and not _hung_last(store, repro)
    result = run_and_store(lab, store, repro, planned, warm=warm, result_id=result_id)
    return make_cell(repro.name, repro.header, result, cached=False)


def _hung_last(store: Store, repro: Repro) -> bool:
    """A hang takes as long warm as cold, and a warm one beside a change is waited for twice."""
    return any(
        last.outcome is Outcome.TIMEOUT and last.conditions.revision == repro.revision
        for last in store.results_of(repro.name, 0, 1)
    )


def _fill_suite(
    lab: Lab, store: Store, repro: Repro, planned: Conditions, result_id: UUID | None
) -> Cell:
    """A pytest command runs as one cell, whose result has a part for each test."""
    stored = [] if lab.options.fresh else store.results_under(repro.name, planned)
    if whole := next((each for each in stored if each.test_id == WHOLE_SUITE), None):
        parts = store.parts_of(whole.id)
        if still_valid(parts, planned.timeout) == parts:
            whole = replace(whole, conditions=planned)  # with the `--with` that was asked for
            return make_cell(repro.name, repro.header, whole, cached=True)
    lab.progress.stop_if_cancelled()
    whole, parts = lab.run_suite(repro, planned)
    whole, named = replace(whole, id=result_id or whole.id), {}
    for part in parts:
        store.repros.keep(test := repro.for_test(part.test_id))
        named[test.name] = replace(part, part_of=whole.id)
    store.add_result(repro.name, whole, named)
    lab.progress.ran(repro.name, whole)
    return make_cell(repro.name, repro.header, whole, cached=False)
