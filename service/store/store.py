"""What the rest of the service asks of the database."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, inspect, true, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, col, select

from runners.hashing import content_hash
from runners.repro import Repro
from runners.result import Conditions, Result
from runners.settings import Settings
from service.store.database import open_database, transaction
from service.store.rows import build_id, read_result, result_rows
from service.store.tables import (
    BisectionRow,
    BuildRow,
    EnvironmentRow,
    LogRow,
    ProjectRow,
    ReproRevisionRow,
    ReproRow,
    ResultRow,
    RevisionFileRow,
    RevisionRow,
    Table,
)


class Store:
    """One project's part of the database. Each call is one transaction, from any thread."""

    def __init__(self, settings: Settings) -> None:
        self.engine = open_database(settings)
        self._project = settings.project

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    def add_repro(self, repro: Repro) -> None:
        """Keep this revision, and make it the repro's current one."""
        now, repro_id = datetime.now(UTC), self._repro_id(repro.name)
        header = repro.header.model_dump(mode="json", by_alias=True)
        rows: list[Table] = [
            ProjectRow(name=self._project),
            ReproRow(id=repro_id, project=self._project, name=repro.name),
            RevisionRow(id=repro.revision, command=list(repro.command), header=header),
        ]
        rows += [
            RevisionFileRow(revision_id=repro.revision, path=path, content=content)
            for path, content in repro.files.items()
        ]
        seen = ReproRevisionRow(
            repro_id=repro_id, revision_id=repro.revision, first_seen=now, last_seen=now
        )
        with transaction(self.engine) as connection:
            for row in rows:
                _insert(connection, row)
            _insert(connection, seen, or_update=["last_seen"])

    def add_result(self, repro_name: str, result: Result) -> None:
        with transaction(self.engine) as connection:
            for row in result_rows(self._repro_id(repro_name), result):
                _insert(connection, row)

    def turn_warm_off(self, revision: str) -> None:
        """From now on it runs cold, and its warm results do not count."""
        change = update(RevisionRow).where(col(RevisionRow.id) == revision).values(cold_only=True)
        with transaction(self.engine) as connection:
            connection.execute(change)

    def is_cold_only(self, revision: str) -> bool:
        return any(self._all(select(RevisionRow.cold_only).where(RevisionRow.id == revision)))

    def results_under(self, repro_name: str, conditions: Conditions) -> list[Result]:
        """Results, newest first, whose conditions differ from these in the timeout at most."""
        assert conditions.environment
        return self._results(
            col(ResultRow.repro_id) == self._repro_id(repro_name),
            col(ResultRow.revision_id) == conditions.revision,
            col(ResultRow.build_id) == build_id(conditions.build),
            col(ResultRow.environment_id) == conditions.environment.id,
            col(ResultRow.runner) == conditions.runner,
            col(ResultRow.device) == conditions.device,
            col(ResultRow.variables_hash) == conditions.variables_hash,
        )

    def current_results(self, repro_name: str) -> list[Result]:
        """Those of the repro's current revision, newest first, without their logs."""
        repro_id = self._repro_id(repro_name)
        current = (
            select(ReproRevisionRow.revision_id)
            .where(ReproRevisionRow.repro_id == repro_id)
            .order_by(col(ReproRevisionRow.last_seen).desc())
            .limit(1)
        )
        return self._results(
            col(ResultRow.repro_id) == repro_id,
            col(ResultRow.revision_id) == current.scalar_subquery(),
        )

    def tested_builds(self, repro: Repro, package: str) -> set[str]:
        """The names of the package's builds on which this revision has ever run."""
        query = (
            select(BuildRow.version)
            .join(ResultRow, col(ResultRow.build_id) == BuildRow.id)
            .where(
                ResultRow.repro_id == self._repro_id(repro.name),
                ResultRow.revision_id == repro.revision,
            )
            .where(BuildRow.package == package, col(ResultRow.seconds).is_not(None))
        )
        return set(self._all(query.distinct()))

    def result(self, result_id: UUID) -> Result | None:
        """With its log."""
        return next(iter(self._results(col(ResultRow.id) == result_id, logs=True)), None)

    def repro_names(self) -> list[str]:
        return sorted(self._all(select(ReproRow.name).where(ReproRow.project == self._project)))

    def header(self, revision: str) -> dict[str, Any]:
        (header,) = self._all(select(RevisionRow.header).where(RevisionRow.id == revision))
        return dict(header)

    def save_bisection(
        self, bisection_id: UUID, repro: Repro, status: str, answer: dict[str, Any]
    ) -> None:
        row = BisectionRow(
            id=bisection_id,
            repro_id=self._repro_id(repro.name),
            revision_id=repro.revision,
            status=status,
            answer=answer,
            updated=datetime.now(UTC),
        )
        with transaction(self.engine) as connection:
            _insert(connection, row, or_update=["status", "answer", "updated"])

    def bisection(self, bisection_id: UUID) -> dict[str, Any] | None:
        answers = self._all(select(BisectionRow.answer).where(BisectionRow.id == bisection_id))
        return next(iter(answers), None)

    def unfinished_bisections(self, repro: Repro) -> list[dict[str, Any]]:
        """The answers so far of this revision's, newest first."""
        query = select(BisectionRow.answer).where(
            BisectionRow.repro_id == self._repro_id(repro.name),
            BisectionRow.revision_id == repro.revision,
            BisectionRow.status != "done",
        )
        return list(self._all(query.order_by(col(BisectionRow.updated).desc())))

    def _results(self, *filters: ColumnElement[bool], logs: bool = False) -> list[Result]:
        """A warm result that does not count is given only where its log is asked for."""
        query = (
            select(ResultRow, BuildRow, EnvironmentRow, LogRow)
            .join(BuildRow, col(BuildRow.id) == ResultRow.build_id)
            .outerjoin(EnvironmentRow, col(EnvironmentRow.id) == ResultRow.environment_id)
            .outerjoin(LogRow, (col(LogRow.result_id) == ResultRow.id) & logs)
            .join(RevisionRow, col(RevisionRow.id) == ResultRow.revision_id)
            .where(*filters)
            .where(true() if logs else ~(col(ResultRow.warm) & col(RevisionRow.cold_only)))
            .order_by(col(ResultRow.finished).desc())
        )
        return [read_result(*rows) for rows in self._all(query)]

    def _all(self, query: Any) -> Sequence[Any]:
        with transaction(self.engine, write=False) as connection, Session(connection) as session:
            rows: Sequence[Any] = session.exec(query).all()
            return rows

    def _repro_id(self, name: str) -> str:
        return content_hash(self._project, name)


def _insert(connection: Connection, row: Table, or_update: Sequence[str] = ()) -> None:
    """Insert the row. If its key is taken, update the columns named, or else do nothing."""
    dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
    values = row.model_dump()
    statement = dialect.insert(type(row)).values(values)
    if or_update:
        key = inspect(type(row)).primary_key
        changes = {name: values[name] for name in or_update}
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=changes))
    else:
        connection.execute(statement.on_conflict_do_nothing())
