"""Reading the recorded data, and comparing it with what the code gives now."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import sqlalchemy as sa
from alembic import command, config

from tests.compatibility.record import DATA
from torchbisect.engine.store.database import database_url
from torchbisect.runners.common.settings import load_settings

RELEASED = "0007"


def recorded(name, file="expected.json"):
    return json.loads((DATA / name / file).read_text())


def restore_home(name, home):
    """An unfinished job has chosen the recording's Python, which may not be installed here."""
    script = (DATA / name / "home.sql").read_text()
    script = script.replace('"python":"3.11"', f'"python":"3.{sys.version_info.minor}"')
    home.mkdir(exist_ok=True)
    if (DATA / name / "shrinks").exists():
        shutil.copytree(DATA / name / "shrinks", home / "shrinks")
    with closing(sqlite3.connect(home / "torchbisect.db")) as database:
        database.executescript(script)


def restore_on_postgresql(name, home):
    """Make the release's tables in TORCHBISECT_DATABASE_URL, and copy the recorded rows there."""
    restore_home(name, home)
    source = sa.create_engine(f"sqlite:///{home}/torchbisect.db", poolclass=sa.NullPool)
    target = sa.create_engine(database_url(load_settings()), poolclass=sa.NullPool)
    tables = sa.MetaData()

    @sa.event.listens_for(tables, "column_reflect")
    def make_readable_on_sqlite(_inspector, _table, column):
        column["type"] = column["type"].as_generic()

    with source.connect() as recording, target.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "torchbisect.engine.store:migrations")
        command.upgrade(settings, name)
        connection.exec_driver_sql("SET TIME ZONE 'UTC'")  # SQLite's times have no zone
        tables.reflect(connection)
        for table in tables.sorted_tables:
            rows = recording.execute(table.select()).mappings().all()
            if rows and table.name != "alembic_version":
                connection.execute(table.insert(), list(map(dict, rows)))
    (home / "torchbisect.db").unlink()


def as_upgraded(value):
    """Apply the changes to JSON that CHANGELOG.md lists."""
    if isinstance(value, list):
        return list(map(as_upgraded, value))
    if not isinstance(value, dict):
        return value
    value = {key: as_upgraded(each) for key, each in value.items()}
    if "changes" in value and "summary" in value:
        value["conclusion"] = value.pop("summary")
        if not value.get("conditions_hash"):
            value.pop("conditions_hash", None)
    if value.get("env") == ["TORCHBISECT_MEASURE"]:
        value["env"] = []
    if "said" in value:  # a rung of the ladder
        del value["said"]
        value["tested"] = value.pop("marks")
    return value


def lost(old, new, place=""):
    """The places of `old` that `new` lacks or has changed. New keys of an object are allowed."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [p for key in old for p in lost(old[key], new.get(key, ...), f"{place}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [p for n, each in enumerate(old) for p in lost(each, new[n], f"{place}/{n}")]
    return [] if old == new else [f"{place}: {old!r} is now {new!r}"]
