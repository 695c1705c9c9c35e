"""The stored changes of output, time or memory between builds on which a repro passes."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Engine, delete, exists, or_
from sqlmodel import col, select

from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.repros import current_revision, repro_id
from torchbisect.engine.store.sql import fetch, insert
from torchbisect.engine.store.tables import BisectionRow, DifferenceRow, ReproRow, ResultRow

_REPROS_IN_QUERY = 500


class Differences:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        self._project = project

    def current(self, repros: Sequence[str]) -> list[tuple[str, DifferenceRow]]:
        """Return those of these repros' current revisions, each with its repro's name."""
        names = {repro_id(self._project, name): name for name in repros}
        keys, found = list(names), []
        for start in range(0, len(keys), _REPROS_IN_QUERY):
            query = select(DifferenceRow).where(
                col(DifferenceRow.repro_id).in_(keys[start : start + _REPROS_IN_QUERY]),
                DifferenceRow.revision_id == current_revision(DifferenceRow.repro_id),
            )
            found += [(names[row.repro_id], row) for row in fetch(self._engine, query)]
        return found

    def save(self, key: str, repro: str, revision: str, contents: dict[str, Any]) -> None:
        owner = repro_id(self._project, repro)
        row = DifferenceRow(id=key, repro_id=owner, revision_id=revision, contents=contents)
        with transaction(self._engine) as connection:
            insert(connection, row, or_update=["contents"])

    def forget(self, keys: Collection[str]) -> None:
        for key in keys:
            with transaction(self._engine) as connection:
                connection.execute(delete(DifferenceRow).where(col(DifferenceRow.id) == key))


def may_have_a_difference(builds: Collection[str]) -> ColumnElement[bool]:
    """A filter for `Repros.names`. It reads no answer, so any bisection that measured counts."""
    return or_(
        exists().where(col(DifferenceRow.repro_id) == ReproRow.id),
        exists().where(
            col(BisectionRow.repro_id) == ReproRow.id,
            col(ResultRow.repro_id) == BisectionRow.repro_id,
            col(ResultRow.revision_id) == BisectionRow.revision_id,
            col(ResultRow.build_id).in_(builds),
            col(ResultRow.is_measured),
        ),
    )
