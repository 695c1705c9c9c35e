"""A new failure in a suite is run again before it counts."""

import pytest

from tests.support.commands import cli, cli_json
from tests.support.wheels import torch_wheel

BUILDS = "--torch", "2.7,2.8"
ENDS = "--good", "2.7", "--bad", "2.8", "--steady", "--until", "release"
FAILS_AT_FIRST = """\
import os, torch

def test_race():
    if torch.release >= (2, 8) and not os.path.exists({mark!r}):
        open({mark!r}, "w")
        assert "too" == "late"

def test_fine():
    pass
"""
LEAKS = """\
import torch

def test_broken_for_ages():
    assert 1 == 2

def test_sets():
    torch.leaked = torch.release >= (2, 8)

def test_victim():
    assert not hasattr(torch, "leaked") or not torch.leaked
"""


@pytest.fixture
def releases(empty_index):
    for version in ("2.7.1", "2.8.0", "2.9.0"):
        empty_index.add(torch_wheel(version))


@pytest.fixture
def racing(releases, library, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    folder = library({"test_it.py": FAILS_AT_FIRST.format(mark=str(marks / "seen"))})
    return "--project", folder, "--writable", marks


def test_a_flaky_test_is_shown_and_neither_fails_the_gate_nor_sets_the_pin(racing):
    done = cli("matrix", *racing, *BUILDS, "--json", "--", "pytest", "-x", status=None)
    assert done.returncode == 0
    assert "Nothing new failed. 1 flaky test did not count." in done.stderr
    assert '"pin": "torch>=2.7.1,<=2.8.0"' in done.stdout
    cells = cli_json("show")["cells"]
    assert [cell["flaky"] for cell in cells] == [False, False, False, True]
    assert "mylib::test_it.py::test_race on 2.8.0" in cli("show", "mylib").stdout


def test_a_bisection_of_the_suite_does_not_follow_a_flaky_test(racing):
    answer = cli_json("bisect", *racing, *ENDS, status=None)
    assert "1 flaky test did not count: test_it.py::test_race." in answer["summary"]
    assert answer["pin"] is None


def test_a_test_that_fails_only_after_another_is_bisected_with_it(releases, library, serve):
    folder = library({"test_it.py": LEAKS})
    (change,) = cli_json("bisect", "--project", folder, *ENDS, status=None)["changes"] or [None]
    assert change
    assert change["repro"].endswith("test_victim")
    said = cli("matrix", "--project", folder, *BUILDS, status=1).stdout
    assert "Failing only after other tests" in said
    assert "flaky" not in (said + cli("show").stdout).lower()

    service = serve(
        home=folder.parent / "server", projects=f'{{"mylib": {{"source": "{folder}"}}}}'
    )
    job = service.outcome(service.begin("matrix-runs", repros=["mylib"], torch="2.7,2.8"))
    dependent = [(c["test"], c["version"]) for c in job["cells"] if c["only_in_suite"]]
    assert dependent == [("test_it.py::test_victim", "2.8.0")]


def test_a_suite_in_which_every_test_fails_gets_no_pin(releases, library):
    folder = library({"test_it.py": "def test_it(): 1 / 0"})
    assert cli_json("matrix", "--project", folder, *BUILDS, status=1)["pin"] is None
    said = cli("matrix", "--project", folder, *BUILDS, status=1).stdout
    assert "There is none, since no build passes the whole suite." in said


def test_a_suites_pin_allows_no_release_that_failed_in_an_earlier_matrix(releases, library):
    folder = library({"test_it.py": "import torch\ndef test_it(): assert torch.release[1] != 8"})
    cli("matrix", "--project", folder, "--torch", "2.8", status=1)
    grid = cli_json("matrix", "--project", folder, "--torch", "2.7,2.9")
    assert grid["pin"] == "torch>=2.7.1,!=2.8.*"
