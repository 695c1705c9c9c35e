"""With only a traceback, the wheels say which release brought it."""

from pathlib import Path

import pytest

from tests.support.reports import fenced
from tests.support.repository import Repository
from tests.support.wheels import torch_wheel
from torchbisect import triage

OLD = """\
def gone():
    pass


class Steps:
    def __init__(self, rate, verbose=False):
        self.rate = rate
"""
NEW = """\
class Steps:
    def __init__(self, rate):
        if rate < 0:
            raise ValueError(
                f"A rate of {rate} is negative, "
                "which no schedule can follow"
            )
        self.rate = rate
"""


@pytest.fixture
def history(empty_index, tmp_path):
    repository = Repository(tmp_path / "pytorch")
    for minor in range(4, 10):
        text = OLD if minor < 7 else NEW
        commit = repository.commit(f"Step {minor} (#{minor}00)", {"torch/steps.py": text})
        empty_index.add(torch_wheel(f"2.{minor}.0", files={"torch/steps.py": text}, commit=commit))
    return repository


def read(message, words=""):
    Path("report.md").write_text(words + fenced(f"t.py:1: in f\n    go()\nE   {message}", ""))
    return triage("report.md")


@pytest.mark.parametrize(
    ("message", "says"),
    [
        (
            "ValueError: A rate of -2 is negative, which no schedule can follow",
            "brought the message",
        ),
        (
            "ImportError: cannot import name 'gone' from 'torch.steps' (/a/b.py)",
            "removed torch.steps.gone",
        ),
        (
            "TypeError: Steps.__init__() got an unexpected keyword argument 'verbose'",
            "removed the argument verbose",
        ),
    ],
)
def test_the_release_and_the_pull_request_are_read(
    history, serve_github, empty_index, message, says
):
    serve_github(history.folder)
    found = read(message)
    (change,) = found.bisection.changes
    assert (found.verdict, change.is_read, change.after.version) == ("no_repro", True, "2.7.0")
    assert change.lines[0].file == "torch/steps.py"
    assert change.pull_request.number == 700
    assert f"torch 2.7.0 {says}" in found.reply
    assert "nothing was run" in found.reply
    assert not [path for how, path in empty_index.requests if how == "GET" and "/files/" in path]
    assert [each.name for each in Path("report_triage").iterdir()] == ["reply.md"]


def test_a_message_that_the_reporters_release_lacks_names_no_later_one(history):
    message = "ValueError: A rate of -2 is negative, which no schedule can follow"
    assert read(message, "It fails on torch 2.5.\n").bisection.changes == []


def test_a_message_of_another_library_names_no_release(history):
    found = read("ValueError: A rate of learning must be given to each group of weights")
    assert (found.verdict, found.bisection.changes, found.exit_status) == ("no_repro", [], 3)
