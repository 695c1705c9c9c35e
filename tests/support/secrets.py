"""Search for a secret in all that a command has written."""

import shutil
import sqlite3
import tempfile
import zlib
from contextlib import closing

SECRET = "hf_Zq81mVw3Lx9TnB4kYc7RdS2uHe6"


def files_holding(secret, *folders):
    """The logs in a database are compressed, so those are searched apart."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    found = [path for path in files if secret.encode() in path.read_bytes()]
    databases = (path for path in files if path.suffix == ".db")
    return found + [path for path in databases if secret in "".join(stored_logs(path).values())]


def stored_logs(database):
    """By the result's id. It reads a copy, since a reader leaves files of its own beside one."""
    with tempfile.TemporaryDirectory() as folder:
        for path in database.parent.glob(f"{database.name}*"):
            shutil.copy(path, folder)
        with closing(sqlite3.connect(f"{folder}/{database.name}")) as connection:
            rows = connection.execute("SELECT result_id, compressed FROM log").fetchall()
    return {key: zlib.decompress(data).decode() for key, data in rows}
