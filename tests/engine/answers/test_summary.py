"""The first lines of a report claim no more than the runs showed."""

import re

import pytest

from tests.support.answers import ERROR, bisection, build, change, guilty_lines, pull_request
from torchbisect import bisect
from torchbisect.engine.answers.summary import facts
from torchbisect.engine.bisect.headline import headline

GAP = "The releases between them were not tested."
FIX = build("2.7.1", ERROR), build("2.8.0")
BOTH_FAIL = build("2.7.1", "KeyError"), build("2.8.0", ERROR)


def said(answer):
    return {fact.label: fact.lines for fact in facts(answer)}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (change(), "torch 2.8.0 broke repro. The release before it, 2.7.1, works."),
        (change(*FIX), "torch 2.8.0 fixed repro. The release before it, 2.7.1, fails."),
        (change(*BOTH_FAIL), "repro fails on torch 2.7.1 and on 2.8.0, but in different ways."),
        (change(untested=["2.7.2"]), f"repro works on torch 2.7.1 and fails on 2.8.0. {GAP}"),
        (change(check="time", ratio=2), "repro is 2.00 times slower on torch 2.8.0 than on 2.7.1."),
    ],
)
def test_the_headline_says_what_broke(found, expected):
    assert headline(bisection(found)) == expected


def test_a_release_that_fails_is_not_said_to_work_because_a_nightly_passes():
    narrowed = change(*BOTH_FAIL, before=build("2.8.0.dev1", kind="nightly"))
    assert "but in different ways" in headline(bisection(narrowed))


def test_with_no_change_the_headline_says_why():
    answer = bisection(conclusion="The repro never failed.")
    assert headline(answer) == "No change was found in repro. The repro never failed."


def test_the_lines_are_the_cause_and_the_pull_request_follows_them():
    found = said(bisection(change(**guilty_lines(), **pull_request()), pin="torch<2.8.0"))
    assert list(found) == ["Error", "Cause", "Pull request", "Pin"]
    assert found["Cause"] == [
        "torch/ops.py:3 in op",
        "Reverting these lines fixes 2.8.0, and applying them breaks 2.7.1.",
    ]
    assert found["Pull request"][0] == '#7 "Fuse more" by writer'


def test_with_no_lines_the_only_commit_is_the_cause():
    found = said(bisection(change(**pull_request() | {"commits": 1})))
    assert list(found) == ["Error", "Cause"]
    assert found["Cause"][0] == '#7 "Fuse more" by writer'


def test_a_job_that_failed_keeps_what_it_found_and_says_why():
    answer = bisection(change(last_rung="release"), status="failed", conclusion="the disk is full")
    assert headline(answer).startswith("torch 2.8.0 broke repro.")
    assert said(answer)["Failed"] == ["the disk is full"]


def test_a_search_that_leaves_out_a_release_says_so(history):
    found = bisect(history("...SAA"), torch="2.7..2.9.0", until="nightly", steady=True)
    assert headline(found) == f"repro works on torch 2.7.1 and fails on 2.9.0. {GAP}"


def test_a_search_for_a_fix_gives_the_error_the_lines_and_the_pin(history):
    found = said(bisect(history("AAA..."), good="2.8", bad="2.7", steady=True))
    assert list(found)[:4] == ["Error", "Fix", "Fixed?", "Pin"]
    assert found["Error"] == ["RuntimeError: Cannot fuse a view with its aliased input node"]
    place, proof = found["Fix"]
    assert re.fullmatch(r"torch/ops\.py:\d in op", place)
    assert proof == "Reverting these lines breaks 2.8.0, and applying them fixes 2.7.1."
    assert found["Pin"] == ["torch>=2.8.0"]
