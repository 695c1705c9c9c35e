import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from benchmarks._store import environment, result
from tests.support.commands import only
from torchbisect import BadInputError, TorchbisectError, matrix
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import Table
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.projects.reading import project_from_files
from torchbisect.runners.repro.repro import WHOLE_SUITE, Project


def test_postgresql_gets_the_same_tables_and_keeps_a_result_whole(postgres, index, script):
    test_a_result_comes_back_whole(index, script)
    with Store(load_settings()) as store, store.engine.connect() as connection:
        assert connection.dialect.name == "postgresql"
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_the_migrations_make_exactly_the_tables_in_wal_mode():
    with Store(load_settings()) as store, store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:"])
def test_a_database_in_memory_opens(url, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_DATABASE_URL", url)
    with Store(load_settings()) as store:
        assert store.builds.columns() == []


def test_a_result_comes_back_whole(index, script):
    path = script(r"print('\0 \x1b[1m é'); raise ValueError('\0 \udc80 \'; DROP TABLE result')")
    made = only(matrix(path, torch="2.8", env={"KEY": "hunter2"}))
    assert made.failure.chain[0].type == "ValueError"
    with Store(load_settings()) as store:
        assert store.result(made.id) == made
    assert not any(b"hunter2" in path.read_bytes() for path in load_settings().home.glob("*.db"))


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_large_suite_is_stored_in_few_statements_with_progress(database, request):
    if database == "postgres":
        request.getfixturevalue("postgres")
    suite = project_from_files("suite", {"test_a.py": b""}, ["pytest"], Project())
    on, statements, details = environment(0), [], []
    whole = replace(result(suite, on, fails=True), test_id=WHOLE_SUITE)
    tests = [replace(result(suite, on, fails=n == 7), test_id=f"t[{n}]") for n in range(1200)]
    with Store(load_settings()) as store:
        store.repros.keep(suite)
        event.listen(store.engine, "before_execute", lambda *_: statements.append(1))
        store.add_suite(suite, whole, tests, details.append)
        assert len(statements) < 30
        assert details == ["1,000 of 1,200"]
        store.add_suite(suite, whole, tests)  # as a task does that is repeated after a crash
        assert store.outcome_counts() == {"pass": 1199, "fail": 2}
        assert {part.id for part in store.parts_of(whole.id)} == {test.id for test in tests}
        assert store.result(tests[7].id) == replace(tests[7], part_of=whole.id)
        assert len(store.repros.tests_of("suite")) == 1200
        assert store.repros.record("suite::t[7]").revisions[0].id == suite.revision


def test_results_are_added_and_never_replaced(index, script):
    path = script()
    made = [only(matrix(path, torch="2.8", fresh=True)).id for _ in range(2)]
    with Store(load_settings()) as store:
        assert [result.id for result in store.results_of("repro")] == made[::-1]


def test_projects_do_not_see_each_other(index, script, monkeypatch):
    matrix(script(), torch="2.8")
    monkeypatch.setenv("TORCHBISECT_PROJECT", "other")
    with Store(load_settings()) as store:
        assert store.repros.names() == []


def test_a_database_of_a_newer_version_is_left_alone(tmp_path):
    with Store(load_settings()):
        pass
    with closing(sqlite3.connect(tmp_path / "home" / "torchbisect.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInputError, match="newer torchbisect"):
        Store(load_settings())


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    path = tmp_path / "home" / "torchbisect.db"
    path.parent.mkdir()
    path.write_text("precious " * 100)
    with pytest.raises(TorchbisectError, match=r"torchbisect\.db: file is not a database"):
        Store(load_settings())
    assert path.read_text() == "precious " * 100
