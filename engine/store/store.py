"""The entry point to the database: results, and access to repros, builds and bisections."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Engine, Text, cast, delete, exists, func, update
from sqlmodel import col, select

from torchbisect.engine.store import counts
from torchbisect.engine.store.bisections import Bisections
from torchbisect.engine.store.builds import Builds
from torchbisect.engine.store.database import open_database, transaction
from torchbisect.engine.store.repros import Repros, current_revision, repro_id
from torchbisect.engine.store.rows import (
    build_id,
    read_environment,
    read_log,
    read_result,
    result_rows,
)
from torchbisect.engine.store.sql import fetch, first, insert
from torchbisect.engine.store.tables import (
    BuildRow,
    EnvironmentRow,
    LogRow,
    ReproRow,
    ResultRow,
    RevisionRow,
)
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.environments.environment import Environment
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

_CACHED_ROWS = 4096
# Once a cold run has disagreed with a warm one, the revision's warm results are left out.
_IS_TRUSTED = ~(col(ResultRow.warm) & col(RevisionRow.cold_only))
_RANK_AMONG_REPEATS = (
    func.row_number()
    .over(
        partition_by=[
            *map(col, (ResultRow.build_id, ResultRow.environment_id, ResultRow.python)),
            *map(col, (ResultRow.runner, ResultRow.device, ResultRow.variables_hash)),
            col(ResultRow.timeout),
            cast(col(ResultRow.with_requirements), Text),
            col(ResultRow.test_id),
            col(ResultRow.outcome),
            col(ResultRow.seconds).is_(None),
        ],
        order_by=col(ResultRow.finished).desc(),
    )
    .label("rank")
)


class Store:
    """One project's part of the database. Each write is one transaction, from any thread."""

    def __init__(self, settings: Settings, engine: Engine | None = None) -> None:
        self.engine = engine or open_database(settings)
        self.project = settings.project
        self.repros = Repros(self.engine, self.project)
        self.bisections = Bisections(self.engine, self.project)
        self.builds = Builds(self.engine, self.project)
        # Its key is a content hash, so an environment's row never changes.
        self._environment = lru_cache(_CACHED_ROWS)(self._read_environment)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    def add_result(
        self, repro_name: str, result: Result, parts: Mapping[str, Result] | None = None
    ) -> bool:
        """Store a result, or return False if its id exists. `parts` maps tests to their results."""
        with transaction(self.engine) as connection:
            if first(connection, select(ResultRow.id).where(ResultRow.id == result.id)):
                return False
            for name, each in {repro_name: result, **(parts or {})}.items():
                rows = result_rows(repro_id(self.project, name), each)
                for row in rows if each is result else rows[-2:]:  # they share the rest
                    insert(connection, row)
            outcomes = Counter(each.outcome.value for each in [result, *(parts or {}).values()])
            counts.count_results(connection, self.project, outcomes)
        return True

    def turn_warm_off(self, revision: str) -> None:
        """Make a revision run cold from now on, and ignore its warm results."""
        change = update(RevisionRow).where(col(RevisionRow.id) == revision).values(cold_only=True)
        with transaction(self.engine) as connection:
            connection.execute(change)

    def is_cold_only(self, revision: str) -> bool:
        query = select(RevisionRow.cold_only).where(RevisionRow.id == revision)
        return bool(first(self.engine, query))

    def results_under(
        self, repro_name: str, conditions: Conditions, limit: int | None = None
    ) -> list[Result]:
        """Results, newest first, whose conditions differ from these in the timeout at most."""
        assert conditions.environment
        return self._results(
            _IS_TRUSTED,
            col(ResultRow.repro_id) == repro_id(self.project, repro_name),
            col(ResultRow.revision_id) == conditions.revision,
            col(ResultRow.build_id) == build_id(conditions.build),
            col(ResultRow.environment_id) == conditions.environment.id,
            col(ResultRow.runner) == conditions.runner,
            col(ResultRow.device) == conditions.device,
            col(ResultRow.variables_hash) == conditions.variables_hash,
            limit=limit,
        )

    def current_results(self, repro_name: str) -> list[Result]:
        """Return the results of the current revision, newest first."""
        return self._results(*self._current(repro_name))

    def distinct_results(self, repro_name: str, builds: Collection[str] | None) -> list[Result]:
        """Like `current_results`, but of runs with the same conditions and outcome, the newest.

        That is all that a grid needs. `builds` are build ids, or None for all.
        """
        on_builds = [] if builds is None else [col(ResultRow.build_id).in_(builds)]
        ranked = (
            select(ResultRow.id, _RANK_AMONG_REPEATS)
            .join(RevisionRow, col(RevisionRow.id) == ResultRow.revision_id)
            .where(*self._current(repro_name), *on_builds)
            .subquery()
        )
        return self.results_with(select(ranked.c.id).where(ranked.c.rank == 1))

    def _current(self, repro_name: str) -> list[ColumnElement[bool]]:
        key = repro_id(self.project, repro_name)
        return [
            _IS_TRUSTED,
            col(ResultRow.repro_id) == key,
            col(ResultRow.revision_id) == current_revision(key),
        ]

    def results_of(self, repro_name: str, offset: int, limit: int) -> list[Result]:
        """Return a page of the results of all the repro's revisions, newest first."""
        key = repro_id(self.project, repro_name)
        return self._results(col(ResultRow.repro_id) == key, offset=offset, limit=limit)

    def results_with(self, ids: Any) -> list[Result]:
        """Return the results with these ids, given as a list or a query."""
        return self._results(col(ResultRow.id).in_(ids))

    def parts_of(self, result_id: UUID) -> list[Result]:
        """A suite's tests, in the order in which they ran."""
        return self._results(col(ResultRow.part_of) == result_id)[::-1]

    def result(self, result_id: UUID) -> Result | None:
        """Return one result with its log, which is empty once it has expired."""
        own = exists().where(
            col(ReproRow.id) == ResultRow.repro_id, col(ReproRow.project) == self.project
        )
        for result in self._results(col(ResultRow.id) == result_id, own):
            log = first(self.engine, select(LogRow).where(LogRow.result_id == result_id))
            return replace(result, log=read_log(log)) if log else result
        return None

    def has_log(self, result_id: UUID) -> bool:
        return bool(
            first(self.engine, select(LogRow.result_id).where(LogRow.result_id == result_id))
        )

    def repro_of(self, result_id: UUID) -> str:
        query = select(ReproRow.name).join(ResultRow, col(ResultRow.repro_id) == ReproRow.id)
        return str(first(self.engine, query.where(ResultRow.id == result_id)))

    def expire_logs(self, before: datetime) -> None:
        old = exists().where(
            col(ResultRow.id) == LogRow.result_id,
            col(ResultRow.finished) < before,
            col(ResultRow.repro_id) == ReproRow.id,
            col(ReproRow.project) == self.project,
        )
        with transaction(self.engine) as connection:
            connection.execute(delete(LogRow).where(old))

    def tested_builds(self, repro: Repro, package: str) -> set[str]:
        """The names of the package's builds on which this revision has ever run."""
        query = (
            select(BuildRow.version)
            .join(ResultRow, col(ResultRow.build_id) == BuildRow.id)
            .where(
                ResultRow.repro_id == repro_id(self.project, repro.name),
                ResultRow.revision_id == repro.revision,
            )
            .where(BuildRow.package == package, col(ResultRow.seconds).is_not(None))
        )
        return set(fetch(self.engine, query.distinct()))

    def outcome_counts(self) -> dict[str, int]:
        return counts.outcome_counts(self.engine, self.project)

    def stamp(self) -> str:
        return counts.stamp(self.engine, self.project)

    def header(self, revision: str) -> dict[str, Any]:
        query = select(RevisionRow.header).where(RevisionRow.id == revision)
        return dict(first(self.engine, query))

    def _results(
        self,
        *filters: ColumnElement[bool],
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Result]:
        query = (
            select(ResultRow)
            .join(RevisionRow, col(RevisionRow.id) == ResultRow.revision_id)
            .where(*filters)
            .order_by(col(ResultRow.finished).desc())
        )
        return [
            read_result(
                row,
                self.builds.get(row.build_id),
                self._environment(row.environment_id) if row.environment_id else None,
            )
            for row in fetch(self.engine, query.offset(offset).limit(limit))
        ]

    def _read_environment(self, key: str) -> Environment:
        query = select(EnvironmentRow).where(EnvironmentRow.id == key)
        return read_environment(first(self.engine, query))


def has_outcome(outcomes: Collection[Outcome], builds: Collection[str]) -> ColumnElement[bool]:
    """A filter for `Repros.names`: it has had such a result on one of these builds."""
    such = select(ResultRow.repro_id).where(
        col(ResultRow.build_id).in_(builds),
        col(ResultRow.outcome).in_([outcome.value for outcome in outcomes]),
    )
    return col(ReproRow.id).in_(such)
