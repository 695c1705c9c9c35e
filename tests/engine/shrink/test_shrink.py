import re
from contextlib import suppress
from pathlib import Path

import pytest
from packaging.version import Version

from tests.support.commands import cli, cli_json, outcomes
from tests.support.programs import ENDS, PROGRAM
from tests.support.wheels import wheel
from torchbisect import BadInputError, TorchbisectError, matrix, shrink
from torchbisect.caller import Caller
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.executor import Executor, Variation
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import load_repro
from torchbisect.subject import Subject

FLAGS = ["--good", "2.7", "--bad", "2.8", "--steady"]


def on_both(path):
    return outcomes(matrix(path, torch="2.7,2.8", cold=True))


def test_a_program_shrinks_to_the_failing_call_and_an_assertion(two_releases, script):
    two_releases()
    path = script(PROGRAM)
    before = path.read_text()
    answer = cli_json("shrink", path, *FLAGS)
    assert answer["path"] == "repro_small.py"
    assert answer["dependencies"] == []
    assert answer["lines_before"] == 30
    assert answer["finished"]
    assert answer["lines_after"] <= 4
    assert answer["error"] == "RuntimeError: cannot scale a single value"
    assert answer["source"].splitlines()[-1].startswith("assert ")
    assert on_both(answer["path"]) == ["pass", "fail"]
    assert path.read_text() == before
    again = cli("shrink", path, *FLAGS)
    assert again.stdout.startswith("The repro went from 30 lines to")
    assert "Going on from the best script" in again.stderr
    assert sorted(each.name for each in path.parent.iterdir()) == ["repro.py", "repro_small.py"]


def test_it_keeps_to_the_bug_of_the_repro_where_there_are_two(two_releases, script):
    two_releases(other="raise RuntimeError('another fault of this release')")
    body = "from torch import ops\nrow = [5]\nops.scale(row)\nops.other(row)"
    shrunk = shrink(script(body), steady=True, **ENDS)
    assert "ops.other" not in shrunk.source
    assert "single value" in shrunk.error


def test_match_decides_which_failure_is_the_bug(two_releases, script):
    two_releases("raise RuntimeError(f'cannot scale {len(values)} values')")
    path = script("from torch import ops\nops.scale([1, 1, 1])")
    assert "scale 3 values" not in shrink(path, steady=True, **ENDS).error
    assert "scale 3 values" in shrink(path, match="3 values", steady=True, **ENDS).error
    with pytest.raises(TorchbisectError, match="in a way that --match does not match"):
        shrink(path, match="another fault", steady=True, **ENDS)


def test_an_interrupted_call_reports_its_best_and_the_next_repeats_no_candidate(
    two_releases, script, monkeypatch, tmp_path
):
    monkeypatch.setenv("TORCHBISECT_JOBS", "1")
    two_releases()
    path = script("from torch import ops\nprint(0)\nrow = [5]\nrow = row[:1]\nops.scale(row)")
    run, rejected, found = Executor.run, [], []

    def run_until_two_are_rejected(self, repro, conditions, *variation, **options):
        if len(rejected) == 2:
            rejected.append("the interruption")
            raise CancelledError
        result = run(self, repro, conditions, *variation, **options)
        if conditions.build.name == "2.8.0" and "single value" not in str(result.signature):
            rejected.append(repro.source)
        return result

    monkeypatch.setattr(Executor, "run", run_until_two_are_rejected)
    with suppress(CancelledError):
        caller = Caller(RunOptions(), on_finding=found.append)
        caller.shrink(Subject([str(path)]), Request(steady=True, **ENDS), None)
    assert Path("repro_small.py").read_text() == found[-1].source
    assert "print" not in found[-1].source
    assert not found[-1].finished
    assert found[-1].error == "RuntimeError: cannot scale a single value"
    assert shrink(path, steady=True, **ENDS).finished
    assert not set(rejected[:2]) & set(rejected[2:])
    assert list(tmp_path.glob("cache/hybrids/*")) == []


def test_another_output_becomes_an_assertion(two_releases, script):
    two_releases("factor += 1")
    body = """
        import time
        from torch import ops
        print("started at", time.time())
        row = [4, 5]
        print("length", len(row))
        print(f"total {sum(ops.scale(row, 3))}")
    """
    shrunk = shrink(script(body), check="output", **ENDS)
    assert "print" not in shrunk.source
    assert shrunk.check == "output"
    assert on_both(shrunk.path) == ["pass", "fail"]


def test_a_slowdown_becomes_an_assertion(two_releases, script):
    two_releases("time.sleep(0.05)")
    path = script("from torch import ops\nops.other([])\nops.scale([])")
    shrunk = shrink(path, check="time", **ENDS)
    assert "ops.other" not in shrunk.source
    assert re.search(r"\nassert seconds < 0\.\d+", shrunk.source)
    assert shrunk.lines_after <= 7
    assert on_both(shrunk.path) == ["pass", "fail"]


def test_the_library_code_that_ran_is_brought_in_and_the_dependency_dropped(two_releases, script):
    files = {
        "lib/__init__.py": "from .rows import Row as Row\nfrom . import plots",
        "lib/plots.py": "def draw(row): raise NotImplementedError",
        "lib/base.py": "import torch.ops\nBY = 2\ndef apply(v): return torch.ops.scale(v, BY)",
        "lib/rows.py": "from lib import base\n"
        "class Row(list):\n"
        "    def draw(self):\n        from lib.plots import draw\n        draw(self)\n"
        "    def doubled(self) -> 'Row':\n        return Row(base.apply(self))\n",
    }
    two_releases().add(wheel("lib", "1.0", files))
    path = script("import torch, lib\nlib.Row([7]).doubled()", header='dependencies = ["lib"]')
    shrunk = shrink(path, steady=True, **ENDS)
    assert shrunk.dependencies == []
    assert "lib" not in shrunk.source
    assert on_both(shrunk.path) == ["pass", "fail"]


def test_one_pytest_test_becomes_a_script_without_the_project(history, library):
    history("...AAA")
    conftest = "import pytest\n@pytest.fixture\ndef call():\n    import mylib\n    yield mylib.op"
    tests = """
        import pytest

        @pytest.mark.parametrize("times", [0, 2])
        def test_op(call, times, tmp_path):
            for _ in range(times):
                call()
    """
    folder = library({"tests/conftest.py": conftest, "tests/test_op.py": tests})
    shrunk = shrink(project=folder, test="tests/test_op.py::test_op[2]", steady=True, **ENDS)
    assert shrunk.dependencies == []
    assert "mylib" not in shrunk.source
    assert on_both(shrunk.path) == ["pass", "fail"]


def test_a_budget_that_ends_gives_the_best_so_far_and_a_second_call_goes_on(two_releases, script):
    two_releases()
    path = script("from torch import ops\nrow = [1]\nunused = len(row)\nops.scale(row)")
    first = shrink(path, budget=0.001, out="small.py", steady=True, **ENDS)
    assert not first.finished
    assert "unused" in first.source
    assert first.stopped is Stop.BUDGET
    second = shrink(path, out="small.py", steady=True, **ENDS)
    assert second.finished
    assert "unused" not in second.source


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError(1)", "does not differ between torch 2.7.1 and 2.8.0: it fails on both"),
        ("assert torch.release > (2, 8)", "Swap --good and --bad"),
        (
            (
                "open(COUNT, 'a').write('x')\n"
                "assert torch.release < (2, 8) or len(open(COUNT).read()) % 2"
            ),
            "is flaky: it both passed and failed on 2.8.0",
        ),
    ],
)
def test_a_repro_that_cannot_be_shrunk_is_told_why(two_releases, script, tmp_path, body, said):
    two_releases()
    path = script(f"import torch\nCOUNT = {str(tmp_path / 'count')!r}\n{body}")
    with pytest.raises(TorchbisectError, match=said):
        shrink(path, check="exit", writable=tmp_path, **ENDS)


def test_wrong_arguments_are_refused_before_any_run(script):
    path = script()
    with pytest.raises(BadInputError, match="shrink needs --good and --bad"):
        shrink(path, good="2.7")
    with pytest.raises(BadInputError, match="is a file of the repro, which is never changed"):
        shrink(path, out=path.name, **ENDS)
    assert "over 5000 lines" in cli("shrink", script("x = 1\n" * 5001), *FLAGS, status=2).stderr
    assert "line 1: syntax error" in cli("shrink", script("if"), *FLAGS, status=2).stderr


def test_a_candidate_has_a_cap_on_its_memory(two_releases, script):
    two_releases()
    path = script("import mmap, torch\nmmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)")
    with open_pipeline(load_settings(), RunOptions(), Progress()) as pipeline:
        repro, target = load_repro(path), pipeline.planner.choose_target([], [])
        build = pipeline.indexes.catalog.build_ref(Version("2.8.0"), target)
        conditions = pipeline.planner.plan(repro, build, FixedInputs(target)).conditions
        results = [
            pipeline.executor.run(
                repro, conditions, Variation(is_variant=True, memory_limit=limit), warm=warm
            )
            for warm, limit in [(True, 1 << 29), (False, 1 << 29), (True, 1 << 31)]
        ]
    assert [each.outcome for each in results] == ["fail", "fail", "pass"]
