"""The first lines of a report claim no more than the runs showed."""

import re

import pytest

from torchbisect import bisect
from torchbisect.engine.answers.markdown import render_markdown
from torchbisect.engine.answers.summary import facts, headline

GAP = "The releases between them were not tested."


@pytest.mark.parametrize(
    ("letters", "options", "expected"),
    [
        ("...AAA", {}, "torch 2.8.0 broke repro. The release before it, 2.7.1, works."),
        ("...A..", {}, "torch 2.8.0 broke repro. The release before it, 2.7.1, works."),
        ("AAAA..", {}, "torch 2.9.0 fixed repro. The release before it, 2.8.0, fails."),
        ("AAABBB", {}, "repro fails on torch 2.7.1 and on 2.8.0, but in different ways."),
        (
            "...SAA",
            {},
            f"repro works on torch 2.7.1 and fails on 2.9.0. {GAP}",
        ),
        (
            "...AAA",
            {"torch": "2.6,2.9"},
            f"repro works on torch 2.6.0 and fails on 2.9.0. {GAP}",
        ),
        ("......", {"torch": "2.9"}, "No change was found in repro. The repro never failed"),
    ],
)
def test_the_headline_says_what_broke(history, letters, options, expected):
    found = bisect(history(letters), until="nightly", steady=True, **options)
    assert headline(found).startswith(expected)
    assert render_markdown(found).startswith(f"## {expected}")


@pytest.mark.parametrize(
    ("letters", "good", "bad", "label", "proof", "pin"),
    [
        ("...AAA", "2.7", "2.8", "Cause", "fixes 2.8.0, and applying them breaks 2.7.1", "<2.8.0"),
        ("AAA...", "2.8", "2.7", "Fix", "breaks 2.8.0, and applying them fixes 2.7.1", ">=2.8.0"),
    ],
)
def test_the_facts_give_the_error_the_lines_and_the_pin(
    history, letters, good, bad, label, proof, pin
):
    found = {
        f.label: f.lines for f in facts(bisect(history(letters), good=good, bad=bad, steady=True))
    }
    assert list(found) == ["Error", label, "Fixed?", "Pin", *["Note"] * (label == "Fix")]
    assert found["Error"] == ["RuntimeError: Cannot fuse a view with its aliased input node"]
    assert re.fullmatch(r"torch/ops\.py:\d in op", found[label][0])
    assert found[label][1:] == [f"Reverting these lines {proof}."]
    assert found["Pin"] == [f"torch{pin}"]
