"""An answer claims only what its runs have shown."""

import pytest
from packaging.requirements import Requirement

from tests.support.commands import cli
from tests.support.histories import VERSIONS
from tests.support.wheels import torch_wheel
from torchbisect import bisect, matrix
from torchbisect.engine.checks import time_and_memory

QUICK = {"steady": True, "until": "release"}
# A script that starts with this goes on only in every third run on a release.
EVERY_THIRD = """
import os, torch
with open(path := {folder!r} + "/runs-" + torch.__version__, "a") as file:
    file.write("x")
if os.path.getsize(path) % 3:
    raise SystemExit(0)
"""


def allowed(pin):
    return list(Requirement(pin).specifier.filter(VERSIONS))


def changes(answer):
    return [(c.direction.value, c.before.version, c.after.version) for c in answer.changes]


@pytest.fixture
def few_rounds(monkeypatch):
    """A cost that is printed has no noise, so it shows in three rounds."""
    monkeypatch.setitem(time_and_memory._LEAST_ROUNDS, "time", 3)


def test_a_pin_allows_no_release_that_has_failed_in_the_store(history):
    path = history("..B.AA")
    matrix(path, torch="2.7")
    answer = bisect(path, good="2.8", bad="2.9.0", **QUICK)
    assert answer.pin == answer.changes[0].pin == "torch>=2.8.0,<2.9.0"
    assert "No pin allows 2.7.1, since the store has a run that failed there." in answer.notes


def test_a_failure_under_other_variables_leaves_the_pin_alone(history):
    path = history("...AAA", before="import os\nassert 'BREAK' not in os.environ")
    matrix(path, torch="2.6", env={"BREAK": "1"})
    answer = bisect(path, good="2.7", bad="2.8", **QUICK)
    assert answer.pin == "torch<2.8.0"
    note = "The pin allows 2 untested releases: 2.6.0 to 2.7.0. No release before 2.7.1 was tested."
    assert note in answer.notes


def test_a_pin_promises_no_later_release_that_was_not_run(history):
    answer = bisect(history("..A.AA"), good="2.8", bad="2.7", torch="2.6..2.8", steady=True)
    assert allowed(answer.pin) == allowed(answer.changes[0].pin) == ["2.8.0"]


def test_the_pin_of_one_change_allows_no_failure_of_another(history):
    answer = bisect(history("A.B", ["2.6.0", "2.7.1", "2.8.0"]), **QUICK)
    assert [each.pin for each in answer.changes] == ["torch>=2.7.1,<2.8.0"] * 2


def test_a_release_that_crashes_is_not_allowed_by_a_pin_for_output(releases):
    path = releases("print(1 / VALUE)", [1, 0, 1, 2], versions=["2.6.0", "2.7.1", *VERSIONS[3:5]])
    answer = bisect(path, good="2.6", bad="2.9", check="output", **QUICK)
    assert answer.pin == "torch!=2.7.*,<2.9.0"
    assert answer.notes[0].startswith("2.7.1 fails, so it was not compared: ZeroDivisionError")


@pytest.mark.parametrize("check", ["auto", "output"])
def test_another_output_between_two_ends_that_are_alike_is_reported(releases, check):
    path = releases("print('loss', VALUE)", [1, 2, 1], versions=["2.6.0", "2.7.1", "2.8.0"])
    answer = bisect(path, good="2.6", bad="2.8", check=check, **QUICK)
    assert changes(answer) == [("regression", "2.6.0", "2.7.1"), ("fix", "2.7.1", "2.8.0")]


def test_a_change_of_output_beside_the_followed_one_is_named(releases):
    values, versions = [(1, "a"), (1, "b"), (2, "a")], ["2.6.0", "2.7.1", "2.8.0"]
    answer = bisect(
        releases("print(*VALUE)", values, versions=versions), good="2.6", bad="2.8", **QUICK
    )
    assert "Its output also changes from 2.6.0 to 2.7.1" in " ".join(answer.notes)


@pytest.mark.usefixtures("few_rounds")
def test_a_slowdown_that_a_later_speed_up_cancels_is_reported(releases):
    path = releases("print('cost', VALUE)", [10, 30, 10], versions=["2.6.0", "2.7.1", "2.8.0"])
    answer = bisect(path, good="2.6", bad="2.8", metric=r"cost (\S+)", **QUICK)
    assert changes(answer) == [("regression", "2.6.0", "2.7.1"), ("fix", "2.7.1", "2.8.0")]


def test_never_failed_says_what_it_could_have_missed(history):
    path = history("..", ["2.7.1", "2.8.0"])
    assert "once on each, so a flaky failure could" in bisect(path, steady=True).summary
    assert "15 runs on 2.8.0, a failure that is rarer than 1 run in 5" in bisect(path).summary


def test_a_flaky_bug_is_found_with_no_ends_and_the_answer_says_how_sure_it_is(history, tmp_path):
    flaky = EVERY_THIRD.format(folder=str(tmp_path))
    path = history("..A", ["2.6.0", "2.7.1", "2.8.0"], before=flaky)
    answer = bisect(path, until="release", cold=True, writable=tmp_path)
    assert changes(answer) == [("regression", "2.7.1", "2.8.0")]
    assert answer.summary.endswith("The repro is flaky, so that is 99% sure.")
    assert "The pin allows 2.6.0, which passed 1 run" in cli("show", answer.id).stdout


def test_lines_are_not_blamed_for_a_few_lucky_runs(empty_index, script, tmp_path):
    """The cost comes from outside the Python files, and the first runs of each hybrid are lucky."""
    for version, word, cost in (("2.7.1", "old", 10), ("2.8.0", "new", 30)):
        ops = f"def op():\n    return {word!r}\n"
        empty_index.add(torch_wheel(version, files={"torch/ops.py": ops, "torch/cost": str(cost)}))
    body = f"""
        import os, torch
        from torch.ops import op
        cost = open(os.path.dirname(torch.__file__) + "/cost").read()
        if (op(), cost) == ("old", "30"):
            with open({str(tmp_path)!r} + "/runs", "a") as file:
                file.write("x")
                cost = 10 if file.tell() <= 7 else 30
        print("cost", cost)
    """
    flags = {"metric": r"cost (\S+)", "until": "lines", "writable": tmp_path}
    (change,) = bisect(script(body), good="2.7", bad="2.8", **flags).changes
    assert (change.ratio, change.lines) == (3, [])
