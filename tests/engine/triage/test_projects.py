"""A log of a project's tests, and a report that clones one."""

from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json
from tests.support.projects import repacked
from tests.support.reports import fenced
from tests.support.repository import Repository
from torchbisect import triage

FLAGS = ["--steady", "--verdict-only"]
TESTS = """\
from torch import ops

def test_always():
    raise KeyError("not the one in the log")

class TestScale:
    def test_one(self):
        ops.scale([1])
"""
TEST, ERROR = "tests/test_a.py::TestScale::test_one", "RuntimeError: cannot scale a single value"
LOGS = {
    "ci.log": f"2026-01-01T10:00:00.1Z \x1b[31mFAILED\x1b[0m {TEST} - {ERROR}\n",
    "junit.xml": '<testsuite><testcase classname="tests.test_a.TestScale" name="test_one">'
    f'<failure message="{ERROR}"/></testcase></testsuite>',
}


@pytest.fixture
def library(two_releases, tmp_path):
    index = two_releases()
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        index.add(repacked(name))
    repository = Repository(tmp_path / "github" / "owner" / "lib")
    repository.broken = repository.commit("Add tests", {"tests/test_a.py": TESTS})
    return repository


@pytest.mark.parametrize("name", LOGS)
def test_the_failed_tests_of_a_log_are_followed(library, name):
    Path(name).write_text(LOGS[name])
    answer = cli_json("triage", name, "--project", library.folder, *FLAGS)
    assert (answer["verdict"], answer["symptom"]["matched"]) == ("regression", True)
    assert answer["bisection"]["source"] == f"pytest {TEST}"


def test_a_log_of_another_project_is_refused(library):
    Path("ci.log").write_text("FAILED tests/test_b.py::test_b - KeyError: 1\n")
    said = cli("triage", "ci.log", "--project", library.folder, status=2).stderr
    assert "names tests/test_b.py::test_b, and the project" in said


def test_only_the_configured_github_is_cloned_and_at_the_reports_commit(
    library, serve_github, monkeypatch, tmp_path
):
    library.commit("Drop the tests", {"tests/test_a.py": "def test_nothing(): pass\n"})
    serve_github(library.folder)
    monkeypatch.setenv("TORCHBISECT_GITHUB_URL", f"file://{tmp_path}/github")

    def triaged(url):
        steps = f"git clone {url} && cd lib\ngit checkout {library.broken[:8]}\npytest {TEST}"
        Path("report.md").write_text(fenced(steps, "bash") + fenced(ERROR, ""))
        return triage("report.md", steady=True, verdict_only=True)

    found = triaged(f"file://{library.folder}.git")
    assert (found.verdict, found.symptom.matched) == ("regression", True)
    (checkout,) = (tmp_path / "cache").glob("clones/*-report")
    assert 'origin = "report.md"' in (checkout / "pyproject.toml").read_text()
    elsewhere = triaged(f"file://{tmp_path}/elsewhere/owner/lib")
    assert elsewhere.verdict == "no_repro"
    assert "it is no repository of" in elsewhere.reported.skipped[0]
