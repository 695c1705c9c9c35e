"""A user's own project, with a row for each test."""

import json
import subprocess
from urllib.parse import quote

import pytest

from tests.support.commands import cli, cli_json, only, wait_until
from tests.support.wheels import torch_wheel
from torchbisect import BadInputError, bisect, matrix
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings

TESTS = """
    import mylib, painter, pytest, torch

    def test_plain():
        print("hello")

    @pytest.mark.parametrize("n", ["a/b"])
    def test_op(n):
        mylib.op()

    def test_always():
        assert torch.compile(abs)(1) == 2

    def test_skipped():
        pytest.skip("not today")
"""


def runs_of(name):
    with Store(load_settings()) as store:
        return store.results_of(name, 0, 100)


def rows(grid):
    return {
        row.repro.removeprefix("mylib::tests/"): [
            c.result.outcome.value for c in grid.cells_in(row)
        ]
        for row in grid.rows
    }


def test_each_test_is_a_row_and_an_edit_makes_results_stale(history, library):
    history("...AAA")
    folder = library({"tests/test_a.py": TESTS})
    command = ["matrix", "--torch", "2.7,2.8", "--project", folder, "--json"]
    command += ["--junit", folder / "out.xml", "--", "pytest", "tests"]
    done = cli(*command, status=1)
    assert "mylib requires torch<2.8,>=2. That bound is overridden" in done.stderr
    cells = json.loads(done.stdout)["cells"]
    assert [(c["test"][17:], c["outcome"], c["graphs"], c["signature"]) for c in cells[1::2]] == [
        ("test_plain", "pass", 0, None),
        ("test_op[a/b]", "fail", 0, "RuntimeError: Cannot fuse a view with its aliased input node"),
        ("test_always", "fail", 1, "AssertionError: assert 1 == 2"),
        ("test_skipped", "skip", 0, "skipped: not today"),
    ]
    assert [cell["outcome"] for cell in cells[::2]] == ["pass", "pass", "fail", "skip"]
    assert "hello" in cli("show", cells[0]["repro"], "2.8").stdout
    assert len(cli_json("show")["cells"]) == 8
    assert {c["cached"] for c in json.loads(cli(*command, status=1).stdout)["cells"]} == {True}
    library({"tests/test_a.py": TESTS.replace("== 2", "== 1").replace("always", "renamed")})
    done = cli(*command, status=1)
    assert {c["cached"] for c in json.loads(done.stdout)["cells"]} == {False}
    assert "install mylib" not in done.stderr, "an edit to a test keeps the environment"
    assert "test_always" not in cli("show").stdout


def test_one_test_bisects_to_its_lines(history, library):
    history("...AAA")
    folder = library({"tests/test_a.py": TESTS})
    command, test = ["pytest", "--strict-markers", "tests"], "tests/test_a.py::test_op[a/b]"
    answer = bisect(project=folder, command=command, test=test, good="2.7", bad="2.8", steady=True)
    (change,) = answer.changes
    assert change.after.version == "2.8.0"
    assert change.lines[0].file == "torch/ops.py"
    assert any(r.warm for r in runs_of(f"mylib::{test}")), "a hybrid is to cost a fork"
    assert answer.command.endswith(f"--test '{test}' -- pytest --strict-markers tests")


def test_one_test_of_an_edited_project_shows_and_the_stale_rows_do_not(index, library):
    folder = library({"tests/test_a.py": "def test_a(): pass\ndef test_b(): pass"})
    flags = ["matrix", "--torch", "2.8", "--project", folder]
    cli(*flags)
    library({"tests/test_a.py": "def test_a(): 1 / 0\ndef test_b(): pass"})
    cli(*flags, "--test", "tests/test_a.py::test_a", status=1)
    cells = cli_json("show")["cells"]
    assert [(c["test"], c["outcome"]) for c in cells] == [("tests/test_a.py::test_a", "fail")]
    assert "needs pytest" in cli(*flags, "--test", "a", "--", "ls", status=2).stderr
    assert "needs --project" in cli("matrix", "--test", "a", status=2).stderr


def test_a_hang_a_crash_and_a_broken_import_cost_only_their_own_rows(index, library):
    tests = """
        import ctypes, time
        def test_slow(): time.sleep(1.6)
        def test_slow_too(): time.sleep(1.6)
        def test_hang(): time.sleep(600)
        def test_crash(): ctypes.string_at(0)
        def test_last(): pass
    """
    newer = "import torch\nif torch.release > (2, 8): from torch import gone\ndef test_it(): pass"
    folder = library({"tests/test_a.py": tests, "tests/test_b.py": newer})
    grid = matrix(project=folder, torch="2.7,2.8", timeout=3)
    assert rows(grid) == {
        "test_b.py (collection)": ["pass", "fail"],
        **{f"test_a.py::test_{name}": ["pass"] * 2 for name in ("slow", "slow_too", "last")},
        "test_a.py::test_hang": ["timeout"] * 2,
        "test_a.py::test_crash": ["crash"] * 2,
        "test_b.py::test_it": ["pass"],
    }
    failures = {c.result.outcome.value: c.result.failure for c in grid.cells if c.result.failure}
    assert [failures[kind].statement.line for kind in ("timeout", "crash", "fail")] == [5, 6, 2]
    assert failures["fail"].chain[0].type == "ImportError"


def test_what_pytest_cannot_run_is_an_error_and_a_broken_conftest_a_failure(index, library):
    folder = library({"tests/test_a.py": "def test_it(): pass"})

    def result(*command, project=folder):
        return only(matrix(project=project, command=command, torch="2.8"))

    for command, words in [
        (["pytest", "-k", "absent"], "no tests collected"),
        (["pytest", "tests/absent.py"], "not found: tests/absent.py"),
        (["python", "-m", "pytest", "--absent"], "unrecognized arguments: --absent"),
        (["absent"], "could not be started"),
    ]:
        ended = result(*command)
        assert ended.outcome == "error"
        assert words in ended.reason
    assert "has no extra absent" in result(project=f"{folder}[absent]").reason
    library({"tests/conftest.py": "import painter; painter.absent"})
    assert result("pytest", "tests").signature.startswith("AttributeError")
    assert "--with painter" in result("pytest", "tests", project=f"{folder}[]").reason
    with pytest.raises(BadInputError, match="is not a folder"):
        result(project=folder / "absent")
    assert "no repro: a.py" in cli("matrix", "a.py", "--project", ".", "--", "ls", status=2).stderr


def test_a_run_that_stops_early_or_selects_nothing_is_never_green(index, library):
    tests = (
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('bye', 0)\ndef test_c(): 1/0"
    )
    optional = "import pytest\npytest.importorskip('absent')"
    folder = library({"tests/test_a.py": tests, "tests/test_b.py": optional})

    def last(*arguments):
        grid = matrix(project=folder, command=["pytest", *arguments], torch="2.8")
        return grid.exit_status, next(c.result.signature for c in grid.cells if not c.expected)

    assert last() == (3, "pytest stopped early: Exit: bye")
    assert last("-k", "absent") == (3, "no tests collected")
    library({"conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 1"})
    assert last("tests/test_a.py::test_a")[0] == 1
    library({"conftest.py": "def pytest_collection_modifyitems(): [].gone"})
    assert last() == (3, "AttributeError: 'list' object has no attribute 'gone'")


def test_any_command_runs_in_a_plain_folder_with_its_own_known_failures(index, library, tmp_path):
    folder = tmp_path / "project"
    (folder / "requirements.txt").write_text(
        "# tools\npainter  # for plots\ntorch==2.7.1\ngit+file:///a#egg=a"
    )
    (folder / "check.sh").write_text("#!/bin/sh\npython -c 'import painter, torch; 1 / 0'")
    (folder / "pyproject.toml").write_text('[tool.torchbisect.run]\nknown-bad = ">=2.8"')
    (cell,) = json.loads(
        cli("matrix", "--torch", "2.8", "--json", "--project", ".", "--", "./check.sh").stdout
    )["cells"]
    assert cell["repro"] == "project"
    assert cell["signature"] == "ZeroDivisionError: division by zero"


def test_the_watch_covers_a_project_in_git_and_bisects_one_bug_once(pytorch, library, serve):
    def publish(day, body):
        files = {"torch/ops.py": f"def op():\n    {body}\n"}
        pytorch.add("nightly/", "cpu", torch_wheel(f"2.10.0.dev202603{day}+cpu", files=files))

    tests = "import mylib\ndef test_a(): mylib.op()\ndef test_b(): mylib.op()\ndef test_c(): pass"
    folder = library({"tests/test_a.py": tests})
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm One"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    publish(11, "return 1")
    projects = {"mine": {"source": folder.as_uri(), "command": "pytest tests"}}
    service = serve(watch="* * * * * *", projects=json.dumps(projects))
    wait_until(lambda: pytorch.requests.count(("GET", "/whl/nightly/cpu/torch/")) > 2)
    publish(12, "1 / 0")
    wait_until(lambda: service.get("bisections", status="done")["items"], 240)
    (answer,) = service.get("bisections")["items"]
    name = "mine::tests/test_a.py::test_a"
    assert answer["repro"] == name
    assert answer["changes"][0]["lines"][0]["file"] == "torch/ops.py"
    assert service.get(f"repros/{quote(name, safe='')}")["source"] == "pytest tests"
    assert service.get("/repros/mine").count('<td class="changes">') == 3
    run = service.outcome(service.begin("matrix-runs", repros=[name], torch="nightly", fresh=True))
    assert [(cell["repro"], cell["outcome"]) for cell in run["cells"]] == [(name, "fail")]
