"""Open the database, and bring it up to this version's tables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    QueuePool,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from torchbisect.runners.common.errors import BadInputError, TorchbisectError
from torchbisect.runners.common.home import private_home
from torchbisect.runners.common.locks import Locks
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings

_MIGRATION_LOCK = 0x7B15EC7
_MIGRATIONS = Path(__file__).with_name("migrations")
_SQLITE_FILE_OPTIONS = {
    # Each length of an IN list is another statement. The default, 128, holds 6 MB per connection.
    "connect_args": {"cached_statements": 16},
    # A new connection is cheap, so only three stay open after a busy moment.
    "pool_size": 3,
    "max_overflow": 12,
}


class DatabaseError(TorchbisectError):
    """The database does not answer, or refuses a statement."""


def database_url(settings: Settings) -> URL:
    default = URL.create("sqlite", database=str(settings.home / "torchbisect.db"))
    url = make_url(settings.database_url or default)
    is_plain = url.drivername in ("postgres", "postgresql")
    return url.set(drivername="postgresql+psycopg") if is_plain else url


def open_database(settings: Settings) -> Engine:
    private_home(settings)
    try:
        url = database_url(settings)
        options = _SQLITE_FILE_OPTIONS if _is_sqlite_file(url) else {}
        engine = create_engine(url, pool_pre_ping=True, **options)
    except (ArgumentError, ImportError, ValueError) as error:
        raise BadInputError(f"cannot use TORCHBISECT_DATABASE_URL: {error}") from None
    if _is_sqlite_file(url) and url.database and not url.query:
        with suppress(OSError):  # SQLite says what is wrong. Its other files get this one's mode.
            os.close(os.open(url.database, os.O_CREAT | os.O_EXCL, 0o600))
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
    try:
        with Locks(settings.home, Progress()).hold("migrate"), transaction(engine) as connection:
            if engine.dialect.name == "postgresql":  # other machines may be starting too
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            _migrate(connection, settings.home)
    except BaseException:
        engine.dispose()
        raise
    return engine


def _is_sqlite_file(url: URL) -> bool:
    """A database in memory has another kind of pool, which takes other options."""
    is_sqlite = url.get_backend_name() == "sqlite"
    return is_sqlite and SQLiteDialect_pysqlite.get_pool_class(url) is QueuePool


def _migrate(connection: Connection, home: Path) -> None:
    """Apply missing migrations. Alembic is slow to import, so it is loaded only if needed."""
    known = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
    stored = None
    if inspect(connection).has_table("alembic_version"):
        stored = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if stored not in (None, *known):
        url = connection.engine.url
        raise BadInputError(f"{url} was written by a newer torchbisect: upgrade to use it")
    if stored != known[-1]:
        from alembic import command, config

        settings = config.Config(attributes={"connection": connection, "home": home})
        settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


@contextmanager
def transaction(engine: Engine, *, write: bool = True) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            if write and engine.dialect.name == "sqlite":
                # Take the write lock now. Otherwise Python's driver leaves DDL outside the
                # transaction, and a transaction that reads first fails on a busy lock instead of
                # waiting.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
    except DBAPIError as error:
        raise DatabaseError(f"cannot use the database {engine.url}: {error.orig}") from None


def limit_page_cache(connection: Any, _record: object) -> None:
    """Each SQLite connection has a page cache that would grow to 2 MB. The kernel's serves all."""
    connection.execute("PRAGMA cache_size = -256")


def _configure_sqlite(connection: Any, record: object) -> None:
    for pragma in ("busy_timeout = 60000", "journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    limit_page_cache(connection, record)
