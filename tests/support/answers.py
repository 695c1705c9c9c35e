"""Answers and grids that are made up, so that their layout is tested with no run."""

from uuid import uuid4

from packaging.version import Version

from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect import answer, causes
from torchbisect.engine.bisect.request import RUNGS, Request
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workaround, Workarounds
from torchbisect.runners.builds.build import Build
from torchbisect.runners.failures.failure import Failure, Frame, Raised
from torchbisect.runners.results.result import Conditions, Outcome, Result

ERROR = "RuntimeError: cannot fuse"
URL = "https://example.invalid/pytorch"


def build(version, error=None, kind="release"):
    return answer.Tested(
        version=version,
        kind=kind,
        commit=None,
        outcome="fail" if error else "pass",
        signature=error,
        graphs=None,
        graph_breaks=None,
        compiled_nothing=False,
        result_id=uuid4(),
        runs=2,
        failures=2 if error else 0,
        verdict="bad" if error else "good",
    )


def change(old=None, new=None, last_rung="operator", **fields):
    """A change between two releases, whose rungs have ended up to `last_rung`."""
    old, new = old or build("2.7.1"), new or build("2.8.0", ERROR)
    ends = {"status": "done", "before": old.version, "after": new.version}
    rungs = [answer.RungReport(rung=rung, **ends) for rung in RUNGS[: RUNGS.index(last_rung) + 1]]
    rungs[0].tested = [old, new]
    is_fix = new.outcome is Outcome.PASS and old.outcome is not Outcome.PASS
    usual = {
        "direction": "fix" if is_fix else "regression",
        "bug_is_new": not is_fix,
        "before": old,
        "after": new,
        "last_pass": None,
        "compare_url": None,
        "pin": None,
        "confidence": 0.99,
        "untested": [],
        "rungs": rungs,
    }
    return answer.FoundChange(**usual | fields)


def guilty_lines(text="raise RuntimeError"):
    lines = causes.Lines(file="torch/ops.py", start=3, end=3, function="op", diff=f"-pass\n+{text}")
    return {"lines": [lines], "proof": "both"}


def pull_request(title="Fuse more"):
    common = {"commit": "abcdef1234", "title": title}
    suspect = causes.Suspect(
        **common, pull_request=7, url=f"{URL}/commit/abcdef1234", branch="main", revert_flips=True
    )
    pull = causes.PullRequest(
        **common, number=7, author="writer", date=None, url=f"{URL}/pull/7", certainty="confirmed"
    )
    return {"suspects": [suspect], "pull_request": pull, "commits": 40}


def bisection(*changes, **fields):
    usual = {
        "status": "done",
        "repro": "repro",
        "source": "import torch",
        "request": Request(good="2.7", bad="2.8"),
        "command": "torchbisect bisect repro.py --good 2.7 --bad 2.8",
        "invocation": {"names": ["repro.py"]},
        "setting": "Python 3.11, cpu, venv",
        "changes": changes,
        "tested": [build for each in changes for build in each.releases],
    }
    return answer.Bisection(**usual | fields)


def shrunk(**fields):
    usual = {"source": "op()", "lines_before": 30, "lines_after": 1, "dependencies": []}
    usual |= {"package": "torch", "good": "2.7.1", "bad": "2.8.0", "check": "exit"}
    usual |= {"error": ERROR, "good_error": None, "log": "", "finished": True}
    return Shrunk(**usual | {"runs": 9, "seconds": 3} | fields)


def workaround(**fields):
    usual = {"kind": "flag", "summary": "Turn fusion off.", "code": "fuse = False", "repro": "op()"}
    return Workaround(**usual | {"versions": ["2.8.0"], "graphs": 1} | fields)


def workarounds(*found, **fields):
    usual = {"workarounds": found, "repro": "repro", "package": "torch", "good": "2.7.1"}
    usual |= {"bad": "2.8.0", "good_graphs": 1, "pin": "torch<2.8.0", "bisection_id": uuid4()}
    return Workarounds(**usual | fields)


def triage(of, **fields):
    usual = {"repro": "repro", "shrunk": None, "workarounds": [], "title": "", "markdown": ""}
    return Triage(bisection=of, **usual | fields)


def grid(rows, *, is_suite=False, **fields):
    """`rows` has, for each name, the error or None on 2.7.1 and on 2.8.0."""
    filled = {}
    for name, errors in rows.items():
        for version, error in zip(["2.7.1", "2.8.0"], errors, strict=False):
            conditions = Conditions("revision", Build("torch", version), "3.11", "venv", "cpu", 9)
            frames = (Frame("torch/ops.py", 3, "op", "raise"),)
            result = Result(
                conditions,
                Outcome.FAIL if error else Outcome.PASS,
                Failure("exception", (Raised("RuntimeError", error, frames),)) if error else None,
                seconds=1,
                test_id=name if is_suite else None,
            )
            filled[Row(name), Version(version)] = Cell(name, result, cached=False, known_bad=False)
    rows, versions = sorted({row for row, _ in filled}), sorted({v for _, v in filled})
    return Grid(rows, versions, filled, is_suite=is_suite, is_project=is_suite, **fields)
