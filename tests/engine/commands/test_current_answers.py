"""`triage` and `workaround` speak of the bug, the releases and the machine as they are now."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import cli
from tests.support.programs import ENDS
from tests.support.wheels import torch_wheel
from torchbisect import matrix, triage, workaround
from torchbisect.engine.bisect.lines.rung import LinesRung
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.pipeline.executor import Executor

CALL = "from torch.ops import scale\nscale([4])"
VERSIONS = ["2.6.0", "2.7.1", "2.8.0"]
FLAGS = "--steady", "--until", "release"
GOOD_OPS = {"torch/ops.py": "def scale(values):\n    return values\n"}


@pytest.fixture
def full_disk(monkeypatch):
    """Inside its block, the runs that a function selects cannot start."""
    execute = Executor._execute

    @contextmanager
    def during(is_hit):
        def refuse(self, repro, conditions, *arguments, **options):
            if is_hit(conditions.build.version, options.get("patches")):
                raise SetupError("the disk is full")
            return execute(self, repro, conditions, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Executor, "_execute", refuse)
            yield

    return during


def test_triage_follows_the_bug_of_the_newest_release(history):
    said = cli("triage", history("B.A", VERSIONS), *FLAGS, "--out", "out").stdout
    assert said.startswith("Verdict: regression. torch 2.8.0 broke repro.")
    assert "paste it into a new issue" in said
    assert "Cannot fuse" in Path("out/issue.md").read_text().partition("What changed")[0]


def test_a_report_of_a_fixed_bug_leads_on_to_the_one_that_is_alive(history):
    code = history("B.A", VERSIONS).read_text()
    Path("old.md").write_text(f"This fails on torch 2.6.0.\n\n```python\n{code}\n```\n")
    said = cli("triage", "old.md", *FLAGS).stdout
    assert "open no new issue" not in said
    assert "torch 2.8.0 broke old." in said


def test_a_bug_that_came_back_is_not_called_fixed(history):
    flags = "--steady", "--until", "nightly", "--good", "2.7", "--bad", "2.6"
    said = cli("triage", history("A.A", VERSIONS), *flags).stdout
    assert "open no new issue" not in said
    assert "the latest release, fails too" in said


def test_a_repro_that_shows_nothing_gets_no_issue(history):
    flags = *FLAGS, "--check", "exit", "--out", "out"
    said = cli("triage", history("..", VERSIONS[1:]), *flags, status=3).stdout
    assert "new issue" not in said
    assert said.startswith("Verdict: not_reproduced.")
    assert not Path("out/issue.md").exists()


def test_a_new_release_brings_the_answer_up_to_date(two_releases, script, monkeypatch):
    index, path = two_releases(), script(CALL)
    flags = {"steady": True, "refresh": True, **ENDS}
    before = triage(path, **flags).bisection
    index.add(torch_wheel("2.9.0", files=GOOD_OPS))
    searched, search = [], LinesRung.search
    monkeypatch.setattr(LinesRung, "search", lambda rung: searched.append(rung) or search(rung))
    after = triage(path, **flags).bisection
    assert (before.fixed, after.fixed_in, after.pin) == (False, "2.9.0", "torch!=2.8.*")
    assert after.changes[0].lines == before.changes[0].lines
    assert searched == []


def test_a_failure_that_was_stored_since_changes_the_pin_of_a_workaround(history):
    path, flags = history("B.A", VERSIONS), {"steady": True, "until": "release", **ENDS}
    first = workaround(path, **flags)
    matrix(path, torch="2.6")
    assert (first.pin, workaround(path, **flags).pin) == ("torch<2.8.0", "torch>=2.7.1,<2.8.0")
    assert "No release before 2.7.1 was tested." in first.notes[-1]


def test_an_answer_that_a_full_disk_shaped_is_not_reused(history, full_disk):
    path, flags = history(".AA", VERSIONS), {"steady": True, "until": "nightly", "good": "2.6"}
    with full_disk(lambda version, _patches: version == "2.8.0"):
        assert triage(path, bad="2.7", **flags).bisection.fixed is None
    assert triage(path, bad="2.7", **flags).bisection.fixed is False


def test_trials_that_could_not_run_do_not_show_that_there_is_no_workaround(
    two_releases, script, full_disk
):
    two_releases()
    words = "workaround", script(CALL), "--good", "2.7", "--bad", "2.8", "--steady"
    with full_disk(lambda _version, patches: patches):
        said = cli(*words, status=3).stdout
    assert said.startswith("It is unknown whether repro has a workaround")
    assert "the disk is full" in said
    assert cli(*words).stdout.startswith("repro has 1 workaround.")
