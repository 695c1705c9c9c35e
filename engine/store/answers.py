"""The stored answers of every command but `bisect`, as JSON. A job's answer has the job's id."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Engine, delete
from sqlmodel import col, select

from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.sql import fetch, first, insert
from torchbisect.engine.store.tables import AnswerRow, BestScriptRow


class Answers:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        self._project = project

    def save(self, kind: str, repro: str, answer: dict[str, Any]) -> None:
        """Save an answer. A finished one is never overwritten, even by a worker presumed dead."""
        row = AnswerRow(
            id=UUID(answer["id"]),
            project=self._project,
            kind=kind,
            repro=repro,
            answer=answer,
            updated=datetime.now(UTC),
        )
        with transaction(self._engine) as connection:
            stored = first(connection, select(AnswerRow.answer).where(AnswerRow.id == row.id))
            if not (stored and stored["status"] == "done"):
                insert(connection, row, or_update=["answer", "updated"])

    def get(self, answer_id: UUID) -> AnswerRow | None:
        own = select(AnswerRow).where(AnswerRow.project == self._project)
        row: AnswerRow | None = first(self._engine, own.where(AnswerRow.id == answer_id))
        return row

    def recent(self, repro: str | None, limit: int) -> Sequence[AnswerRow]:
        """Return the answers about one repro, or about any, the most recently updated first."""
        query = select(AnswerRow).where(AnswerRow.project == self._project)
        if repro is not None:
            query = query.where(AnswerRow.repro == repro)
        return fetch(self._engine, query.order_by(col(AnswerRow.updated).desc()).limit(limit))

    def best_script(self, key: str) -> BestScriptRow | None:
        query = select(BestScriptRow).where(BestScriptRow.key == key)
        row: BestScriptRow | None = first(self._engine, query)
        return row

    def save_best_script(self, key: str, text: str, *, finished: bool) -> None:
        row = BestScriptRow(key=key, text=text, finished=finished)
        with transaction(self._engine) as connection:
            insert(connection, row, or_update=["text", "finished"])

    def forget_best_script(self, key: str) -> None:
        with transaction(self._engine) as connection:
            connection.execute(delete(BestScriptRow).where(col(BestScriptRow.key) == key))
