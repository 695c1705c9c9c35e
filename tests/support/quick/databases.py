"""Importing this keeps SQLite from waiting for the disk, which matters only if the power fails."""

import sqlite3

from sqlalchemy import Engine, event


@event.listens_for(Engine, "connect")
def _do_not_wait(connection, _record):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")
