"""Inserts and queries that behave the same on SQLite and PostgreSQL."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Engine, inspect
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session

from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.tables import Table


def insert(connection: Connection, row: Table, or_update: Sequence[str] = ()) -> None:
    """Insert the row. If its key is taken, update the columns named, or else do nothing."""
    insert_many(connection, type(row), [row.model_dump()], or_update)


def insert_many(
    connection: Connection,
    table: type[Table],
    rows: Sequence[Mapping[str, Any]],
    or_update: Sequence[str] = (),
) -> None:
    """Like `insert`, in one statement. The rows are mappings, since a `Table` is slow to make."""
    dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
    statement = dialect.insert(table)
    if or_update:
        changes = {name: statement.excluded[name] for name in or_update}
        key = inspect(table).primary_key
        statement = statement.on_conflict_do_update(index_elements=key, set_=changes)
    else:
        statement = statement.on_conflict_do_nothing()
    if rows:
        connection.execute(statement, rows)


def fetch(source: Engine | Connection, query: Any) -> Sequence[Any]:
    """All rows, in the connection's transaction or else in one of their own."""
    if isinstance(source, Engine):
        with transaction(source, write=False) as connection:
            return fetch(connection, query)
    with Session(source) as session:
        rows: Sequence[Any] = session.exec(query).all()
        return rows


def first(source: Engine | Connection, query: Any) -> Any:
    return next(iter(fetch(source, query.limit(1))), None)


def with_zone(moment: datetime) -> datetime:
    """Return the time in UTC. SQLite stores no time zone."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
