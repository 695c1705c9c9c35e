"""Stored repros, with their revisions."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Engine, update
from sqlmodel import col, select

from runners.hashing import content_hash
from runners.repro import Repro, repro_from_files
from service.store.database import transaction
from service.store.sql import fetch, first, insert, with_zone
from service.store.tables import (
    ProjectRow,
    ReproRevisionRow,
    ReproRow,
    RevisionFileRow,
    RevisionRow,
    Table,
)


@dataclass(frozen=True)
class Revision:
    id: str
    first_seen: datetime
    submitted: bool  # it came through the API, and no operator has run it


@dataclass(frozen=True)
class ReproRecord:
    name: str
    archived: bool
    added: str | None  # the revision that the API put into the service's corpus
    revisions: tuple[Revision, ...]  # the current one first


def repro_id(project: str, name: str) -> str:
    return content_hash(project, name)


def current_revision(of: Any) -> Any:
    """A subquery, for a repro's id or a column of such."""
    query = select(ReproRevisionRow.revision_id).where(ReproRevisionRow.repro_id == of)
    return query.order_by(col(ReproRevisionRow.last_seen).desc()).limit(1).scalar_subquery()


class Repros:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        self._project = project

    def keep(self, repro: Repro, *, submitted: bool = False, added: bool = False) -> None:
        """Make this revision the current one. `added` also brings an archived repro back."""
        now, key = datetime.now(UTC), repro_id(self._project, repro.name)
        header = repro.header.model_dump(mode="json", by_alias=True)
        rows: list[Table] = [
            ProjectRow(name=self._project),
            ReproRow(id=key, project=self._project, name=repro.name),
            RevisionRow(id=repro.revision, command=list(repro.command), header=header),
        ]
        rows += [
            RevisionFileRow(revision_id=repro.revision, path=path, content=content)
            for path, content in repro.files.items()
        ]
        seen = ReproRevisionRow(
            repro_id=key,
            revision_id=repro.revision,
            first_seen=now,
            last_seen=now,
            submitted=submitted,
        )
        with transaction(self._engine) as connection:
            for row in rows:
                insert(connection, row)
            if added:
                change = self._change(repro.name).values(added=repro.revision, archived=False)
                connection.execute(change)
            insert(connection, seen, or_update=["last_seen"] + ["submitted"] * (not submitted))

    def archive(self, name: str) -> None:
        with transaction(self._engine) as connection:
            connection.execute(self._change(name).values(archived=True))

    def names(
        self,
        *filters: Any,
        archived: bool | None = None,
        containing: str = "",
        after: str = "",
        limit: int | None = None,
    ) -> list[str]:
        """In the database's order. `filters` are further conditions on `ReproRow`."""
        query = select(ReproRow.name).where(ReproRow.project == self._project, *filters)
        if archived is not None:
            query = query.where(ReproRow.archived == archived)
        if containing:
            query = query.where(col(ReproRow.name).icontains(containing, autoescape=True))
        query = query.where(ReproRow.name > after).order_by(ReproRow.name).limit(limit)
        return list(fetch(self._engine, query))

    def added_names(self) -> list[str]:
        return self.names(col(ReproRow.added).is_not(None), archived=False)

    def record(self, name: str) -> ReproRecord | None:
        query = (
            select(ReproRow, ReproRevisionRow)
            .join(ReproRevisionRow, col(ReproRevisionRow.repro_id) == ReproRow.id)
            .where(ReproRow.id == repro_id(self._project, name))
            .order_by(col(ReproRevisionRow.last_seen).desc())
        )
        rows = fetch(self._engine, query)
        if not rows:
            return None
        revisions = (Revision(r.revision_id, with_zone(r.first_seen), r.submitted) for _, r in rows)
        return ReproRecord(name, rows[0][0].archived, rows[0][0].added, tuple(revisions))

    def load(self, name: str, revision: str) -> Repro:
        command = first(self._engine, select(RevisionRow.command).where(RevisionRow.id == revision))
        rows = fetch(
            self._engine, select(RevisionFileRow).where(RevisionFileRow.revision_id == revision)
        )
        files = {row.path: row.content for row in rows}
        script = files.pop(command[1])
        repro = repro_from_files(name, script, files)
        return replace(repro, files={command[1]: script, **files}, command=tuple(command))

    def _change(self, name: str) -> Any:
        return update(ReproRow).where(col(ReproRow.id) == repro_id(self._project, name))
