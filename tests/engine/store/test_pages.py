"""A page reads what it shows, however much is stored."""

import pytest

from benchmarks._store import environment, result
from tests.support.commands import cli, cli_json
from torchbisect.cli import show
from torchbisect.engine.matrix.stored_grid import stored_grid
from torchbisect.engine.store import store as store_module
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.repro.repro import repro_from_files
from torchbisect.service.dashboard.views import recent_changes


def fill(names, days, runs=1):
    """Each repro fails from the fourth day on."""
    with Store(load_settings()) as store:
        for name in names:
            store.repros.keep(repro := repro_from_files(name, b"pass", {}))
            for day in [*days] * runs:
                store.add_result(name, result(repro, environment(day), fails=day >= 3))


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(show, "REPROS", 2)
    monkeypatch.setattr(show, "BUILDS", 3)


def places(answer):
    return {(cell["repro"], int(cell["version"][-2:])) for cell in answer["cells"]}


def test_show_prints_one_page_and_the_commands_for_the_next(small_pages):
    fill("abc", range(5))
    first = cli("show").stdout
    assert "6 cells" in first
    assert "More repros: torchbisect show --after b\n" in first
    assert "Older builds: torchbisect show --build-offset 2\n" in first
    last = cli_json("show", "--after", "b", "--build-offset", "2")
    assert places(last) == {("c", 1), ("c", 2), ("c", 3)}
    assert last["next_after"] is None
    assert "torchbisect show c --build-offset 2" in cli("show", "c").stdout
    assert len(places(cli_json("show"))) == 15, "programs rely on the whole grid"
    assert "15 cells" in cli("show", "--all").stdout


def test_the_first_line_of_a_page_speaks_only_for_that_page(small_pages):
    fill("ab", range(1, 3))
    assert cli("show").stdout.startswith("Nothing new failed.")
    fill("c", range(2, 4))
    assert cli("show").stdout.startswith("On this page of the grid: Nothing new failed.")
    assert cli("show", "--after", "b").stdout.startswith("On this page of the grid: 1 new failure")
    assert cli("show", "--all").stdout.startswith("1 new failure")


def test_a_repros_page_has_the_builds_that_it_ran_on(small_pages):
    fill(["old"], range(2))
    fill(["new"], range(10, 15))
    assert places(cli_json("show", "old", "--build-offset", "0")) == {("old", 1), ("old", 2)}


def test_a_page_reads_no_more_results_from_a_larger_store(small_pages, monkeypatch):
    read, original = [], store_module.read_result
    monkeypatch.setattr(
        store_module, "read_result", lambda *row: read.append(row) or original(*row)
    )
    fill("abcd", range(8), runs=3)
    cli("show")
    cli("show", "a")
    assert len(read) == 2 * 3 + 3


def test_repros_that_always_fail_do_not_hide_a_new_regression(monkeypatch):
    monkeypatch.setattr(recent_changes, "_MOST_REPROS", 1)
    monkeypatch.setattr(recent_changes, "_MOST_WITH_ANOTHER_ERROR", 1)
    fill("abcdef", range(3, 5))
    fill("z", range(2, 5))
    with Store(load_settings()) as store:
        found = recent_changes.find_recent_changes(store)
    assert found.headline.rpartition(": ")[2] == "z"
    assert not found.is_complete


def test_the_headline_says_when_it_may_have_missed_a_regression(monkeypatch):
    monkeypatch.setattr(recent_changes, "_MOST_REPROS", 1)
    monkeypatch.setattr(recent_changes, "_MOST_WITH_ANOTHER_ERROR", 1)
    fill("z", range(2, 5))
    with Store(load_settings()) as store:
        store.repros.keep(fixed := repro_from_files("a", b"pass", {}))
        for day in (3, 4):
            store.add_result("a", result(fixed, environment(day), fails=day == 3))
        headline = recent_changes.find_recent_changes(store).headline
    assert headline.endswith("among the first that were checked")


def test_a_build_becomes_a_column_with_the_projects_first_result_on_it():
    repro, settings = repro_from_files("a", b"pass", {}), load_settings()
    with Store(settings) as ours, Store(settings.model_copy(update={"project": "b"})) as theirs:
        counts = []
        for store, day in ((ours, 0), (ours, 1), (theirs, 2), (ours, 2)):
            store.repros.keep(repro)
            store.add_result("a", added := result(repro, environment(day), fails=False))
            counts.append(len(ours.builds.columns()))
        assert counts == [1, 2, 2, 3]
        assert ours.result(added.id).id == added.id
        assert theirs.result(added.id) is None


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_repeats_are_counted_and_still_show_that_a_cell_is_flaky(database, request):
    if database == "postgres":
        request.getfixturevalue("postgres")
    fill(["a", "B", "a::test", "a-b"], range(2), runs=2)
    with Store(load_settings()) as store:
        repro, before = repro_from_files("a", b"pass", {}), store.stamp()
        store.add_result("a", result(repro, environment(1), fails=True))
        cells = stored_grid(store, ["a"]).cells
        assert [(c.result.outcome, c.flaky) for c in cells] == [("pass", False), ("fail", True)]
        assert store.outcome_counts() == {"pass": 16, "fail": 1}
        assert store.stamp() != before
        assert store.repros.first_names(3) == ["B", "a", "a-b"]
        assert store.repros.tests_of("a") == ["a::test"]
        columns = store.builds.columns()
        assert list(store.builds.with_results(["a"], columns)) == columns != []
