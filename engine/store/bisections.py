"""Stored bisections, as the JSON of their answers."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Engine, func, update
from sqlmodel import col, select

from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.repros import current_revision, repro_id
from torchbisect.engine.store.sql import fetch, first, insert
from torchbisect.engine.store.tables import BisectionRow, JobRow, ReproRow
from torchbisect.runners.repro.repro import Repro

Answer = dict[str, Any]
_STATUS = func.coalesce(JobRow.status, BisectionRow.status)  # a job's status takes precedence


class Bisections:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        self._project = project

    def save(self, repro: Repro, answer: Answer) -> None:
        """Save an answer. A finished one is never overwritten, even by a worker presumed dead."""
        change = update(BisectionRow).where(
            col(BisectionRow.id) == UUID(answer["id"]), col(BisectionRow.status) != "done"
        )
        with transaction(self._engine) as connection:
            self.add(connection, repro, answer)
            connection.execute(
                change.values(status=answer["status"], answer=answer, updated=datetime.now(UTC))
            )

    def add(self, connection: Connection, repro: Repro, answer: Answer) -> None:
        row = BisectionRow(
            id=UUID(answer["id"]),
            repro_id=repro_id(self._project, repro.name),
            revision_id=repro.revision,
            status=answer["status"],
            answer=answer,
            updated=datetime.now(UTC),
        )
        insert(connection, row)

    def get(self, bisection_id: UUID) -> Answer | None:
        return next(iter(self._answers(BisectionRow.id == bisection_id)), None)

    def saved(self, bisection_id: UUID) -> Answer:
        """Return the answer as the search saved it, without the status of its job."""
        query = select(BisectionRow.answer).where(BisectionRow.id == bisection_id)
        return dict(first(self._engine, query))

    def revision(self, bisection_id: UUID) -> str:
        """Return the revision of the repro that it ran."""
        query = select(BisectionRow.revision_id).where(BisectionRow.id == bisection_id)
        return str(first(self._engine, query))

    def page(self, repro: str | None, status: str | None, offset: int, limit: int) -> list[Answer]:
        filters = []
        if repro is not None:
            filters.append(ReproRow.name == repro)
        if status is not None:
            filters.append(status == _STATUS)
        return self._answers(*filters, offset=offset, limit=limit)

    def current(self, repros: Collection[str]) -> list[Answer]:
        """Return the bisections of these repros' current revisions."""
        return self._answers(
            col(ReproRow.name).in_(repros),
            BisectionRow.revision_id == current_revision(BisectionRow.repro_id),
        )

    def finished(self, repro: Repro) -> list[Answer]:
        return [answer for answer in self.of_revision(repro) if answer["status"] == "done"]

    def of_revision(self, repro: Repro) -> list[Answer]:
        return self._answers(
            ReproRow.name == repro.name, BisectionRow.revision_id == repro.revision
        )

    def _answers(self, *filters: Any, offset: int = 0, limit: int | None = None) -> list[Answer]:
        """Return the matching answers, the most recently updated first."""
        query = (
            select(BisectionRow.answer, _STATUS, JobRow.error)
            .join(ReproRow, col(ReproRow.id) == BisectionRow.repro_id)
            .outerjoin(JobRow, col(JobRow.id) == BisectionRow.id)
            .where(ReproRow.project == self._project, *filters)
            .order_by(col(BisectionRow.updated).desc())
        )
        return [
            answer | {"status": status} | ({"conclusion": error} if error else {})
            for answer, status, error in fetch(self._engine, query.offset(offset).limit(limit))
        ]
