"""Open the database, and bring it up to this version's tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from runners.errors import BadInputError, TorchbisectError
from runners.locks import Locks
from runners.progress import Progress
from runners.settings import Settings

_MIGRATION_LOCK = 0x7B15EC7


class DatabaseError(TorchbisectError):
    """The database does not answer, or refuses a statement."""


def database_url(settings: Settings) -> URL:
    default = URL.create("sqlite", database=str(settings.home / "torchbisect.db"))
    url = make_url(settings.database_url or default)
    is_plain = url.drivername in ("postgres", "postgresql")
    return url.set(drivername="postgresql+psycopg") if is_plain else url


def open_database(settings: Settings) -> Engine:
    settings.home.mkdir(parents=True, exist_ok=True)
    try:
        url = database_url(settings)
        engine = create_engine(url, pool_pre_ping=True)
    except (ArgumentError, ImportError, ValueError) as error:
        raise BadInputError(f"cannot use TORCHBISECT_DATABASE_URL: {error}") from None
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
    try:
        with Locks(settings.home, Progress()).hold("migrate"), transaction(engine) as connection:
            if engine.dialect.name == "postgresql":  # other machines may be starting too
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            command.upgrade(migration_config(connection), "head")
    except BaseException as error:
        engine.dispose()
        if isinstance(error, CommandError):
            raise BadInputError(
                f"{url} was written by a newer torchbisect: upgrade to use it"
            ) from None
        raise
    return engine


def migration_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


@contextmanager
def transaction(engine: Engine, *, write: bool = True) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            if write and engine.dialect.name == "sqlite":
                # Python's driver would leave DDL outside the transaction, and a writer that began
                # as a reader is refused the lock where this one waits for it.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
    except DBAPIError as error:
        raise DatabaseError(f"cannot use the database {engine.url}: {error.orig}") from None


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in ("busy_timeout = 60000", "journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
