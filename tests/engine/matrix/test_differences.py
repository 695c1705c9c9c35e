"""A matrix of repros that pass everywhere."""

import shutil
from xml.etree import ElementTree as ET

import pytest

from tests.compatibility.record import SCALE, publish
from tests.compatibility.snapshots import RELEASED, restore_home
from tests.support.commands import cli, cli_json
from tests.support.costs import CALL
from torchbisect import BadInputError, matrix
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings

METRIC = r"cost (\S+)"


def listed(grid):
    return [
        (
            d["check"],
            d["before"],
            d["after"],
            d["difference"] and d["difference"].partition("\n")[2],
            d["ratio"],
        )
        for d in grid["differences"]
    ]


def stored_count(name="repro"):
    with Store(load_settings()) as store:
        return len(store.results_of(name))


def test_by_default_a_change_of_output_is_shown_and_does_not_fail(releases):
    path = releases("import os; print('job', os.getpid()); print('loss', VALUE)", [1, 1, 1, 2])
    grid = cli_json("matrix", path, "--torch", "2.6..2.8")
    assert listed(grid) == [("output", "2.7.1", "2.8.0", "-loss 1\n+loss 2", None)]
    assert grid["changes"] == []
    assert len(grid["cells"]) == 3
    runs = stored_count()
    assert (
        listed(cli_json("show"))
        == listed(cli_json("matrix", path, "--torch", "2.6..2.8"))
        == listed(grid)
    )
    assert stored_count() == runs
    assert (
        "repro prints something else on 2.8.0 than on 2.7.1\n  @@ stdout\n  -loss 1\n  +loss 2"
        in cli("show").stdout
    )


def test_equal_output_costs_no_run_beside_the_cells(releases):
    path = releases(
        "import torch; print(torch.__version__, torch.__file__, time.ctime())", [1, 2, 3]
    )
    assert matrix(path, torch="all").differences == []
    assert stored_count() == 3


def test_a_check_gates_ci_against_the_baseline(releases, tmp_path):
    path = releases("print('cost', VALUE)", [20, 10, 10, 20])
    files = ["--junit", "junit.xml", "--summary", "summary.md"]
    grid = cli_json("matrix", path, "--torch", "2.7,2.8", "--metric", METRIC, *files, status=1)
    assert listed(grid) == [("time", "2.7.1", "2.8.0", None, 2)]
    (failure,) = ET.parse("junit.xml").iter("failure")
    assert failure.get("message").startswith("repro is 2.00 times slower on 2.8.0 than on 2.7.1")
    assert "1 difference" in (tmp_path / "project" / "summary.md").read_text().partition("\n")[0]
    faster = matrix(path, torch="2.7", metric=METRIC, baseline="2.6")
    assert listed(faster.to_json()) == [("time", "2.6.0", "2.7.1", None, 0.5)]
    assert faster.exit_status == 0
    printed = matrix(path, torch="2.7,2.8", check="output", baseline="2.8")
    assert listed(printed.to_json()) == [("output", "2.8.0", "2.7.1", "-cost 20\n+cost 10", None)]
    assert printed.exit_status == 1
    assert matrix(path, torch="2.7,2.8", check="exit").differences == []


def test_a_stored_result_of_the_released_format_is_run_again_for_a_check(
    empty_index, script, tmp_path
):
    shutil.rmtree(tmp_path / "home")
    restore_home(RELEASED, tmp_path / "home")
    publish(empty_index)
    path = script(SCALE.rstrip(), name="scale")
    before = stored_count("scale")
    grid = matrix(path, torch="2.7.0,2.7.1", check="output")
    assert grid.differences == []
    assert grid.undecided == []
    with Store(load_settings()) as store:
        new = store.results_of("scale")[:-before]
    assert [len(each.samples) for each in new if each.conditions.is_measured] == [4, 4]


def test_a_new_deprecation_warning_is_listed_once_and_only_for_the_repros_own_calls(releases):
    body = """\
def deep(n):
    return deep(n - 1) if n else warnings.warn('inside the library', FutureWarning)
if VALUE:
    warnings.warn('op is deprecated, and goes in 3.%d' % VALUE)
    deep(9)
warnings.warn('always here', FutureWarning, stacklevel=2)"""
    grid = cli_json("matrix", releases(body, [0, 1, 2], CALL), "--torch", "all")
    warning = "UserWarning: op is deprecated, and goes in 3.1"
    assert grid["warnings"] == [{"repro": "repro", "version": "2.7.0", "warning": warning}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"check": "speed"}, "--check takes auto, exit"),
        ({"tolerance": -1}, "--tolerance takes a share"),
        ({"metric": "(.)", "check": "output"}, "--metric goes with time or memory"),
        ({"baseline": "9.9"}, "there is no torch 9.9"),
        ({"metric": "price (.)"}, "printed this:\ncost 1"),
    ],
)
def test_a_wrong_option_of_a_check_is_bad_input(releases, options, message):
    with pytest.raises(BadInputError, match=message):
        matrix(releases("print('cost', VALUE)", [1, 2]), torch="all", **options)
