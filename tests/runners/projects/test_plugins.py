"""A test's row says what pytest says of it, whichever plugins the project uses."""

import pytest

from tests.support.commands import cli_json
from tests.support.projects import repacked

COVERAGE = """
    def pytest_sessionfinish(session):
        if len(session.items) < 2:  # as with --cov-fail-under, one test covers too little
            session.exitstatus = 1
"""
# pytest-forked does this, but does not work with the newest pytest.
FORKED = """
    import os, pickle, pytest
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item):
        place = {"nodeid": item.nodeid, "location": item.location}
        item.ihook.pytest_runtest_logstart(**place)
        reads, writes = os.pipe()
        if not (child := os.fork()):
            os.write(writes, pickle.dumps([r._to_json() for r in runtestprotocol(item, log=False)]))
            os._exit(0)
        os.close(writes)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            said = f"running the test CRASHED with signal {-status}"
            reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", said, "???")]
        else:
            reports = map(pytest.TestReport._from_json, pickle.load(open(reads, "rb")))
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(**place)
        return True
"""


def matrix_of(folder, *flags):
    grid = cli_json("matrix", "--torch=2.8", "--project", folder, *flags, status=None)
    return {cell["test"].rpartition("::")[2]: cell["signature"] for cell in grid["cells"]}


def test_a_test_that_passes_on_its_retry_passes(index, library):
    tests = """
        attempts = []
        def test_second_time():
            attempts.append(1)
            assert len(attempts) > 1
        def test_never(): 1 / 0
    """
    settings = "[pytest]\naddopts = -p pytest_rerunfailures --reruns 1"
    folder = library({"test_a.py": tests, "pytest.ini": settings})
    index.add(repacked("pytest-rerunfailures"))
    flags = ["--with=pytest-rerunfailures", "--test=test_a.py::test_second_time"]
    assert matrix_of(folder, *flags) == {"test_second_time": None}
    assert matrix_of(folder, *flags[:1]) == {
        "test_second_time": None,
        "test_never": "ZeroDivisionError: division by zero",
    }


def test_forked_tests_have_their_rows(index, library):
    tests = """
        import ctypes
        def test_fails(): 1 / 0
        def test_crashes(): ctypes.string_at(0)
        def test_passes(): pass
    """
    folder = library({"test_a.py": tests, "conftest.py": FORKED})
    assert matrix_of(folder, "--timeout=20") == {
        "test_fails": "ZeroDivisionError: division by zero",
        "test_crashes": "SIGSEGV",
        "test_passes": None,
    }


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": COVERAGE},
        {"pytest.ini": "[pytest]\naddopts = --strict-config\nfaulthandler_timeout = 60"},
    ],
    ids=["low coverage", "a setting of faulthandler"],
)
def test_what_is_not_about_a_test_does_not_fail_it(index, library, files):
    folder = library({"test_a.py": "def test_a(): pass\ndef test_b(): pass", **files})
    assert matrix_of(folder, "--test=test_a.py::test_a") == {"test_a": None}


def test_a_warm_run_imports_a_project_that_is_no_package(index, library, tmp_path):
    folder = tmp_path / "project"
    (folder / "tests").mkdir()
    (folder / "lib.py").write_text("import torch\nis_broken = torch.release >= (2, 8)")
    (folder / "tests/test_a.py").write_text("import lib\ndef test_a(): assert not lib.is_broken")
    flags = ["--good=2.7", "--bad=2.8", "--until=release", "--steady"]
    answer = cli_json(
        "bisect", "--project=.", "--test=tests/test_a.py::test_a", *flags, status=None
    )
    assert [change["after"]["version"] for change in answer["changes"]] == ["2.8.0"]
