"""The page of a job shows what has been found so far."""

import pytest

from tests.service.dashboard.test_grid_page import words
from tests.support import answers as made
from torchbisect.engine.bisect.request import RUNGS
from torchbisect.service.api.bisections import BisectionOut
from torchbisect.service.dashboard.rendering import render

VISITOR = {"served": True, "signed_in": True, "here": "/", "stamp": "1", "progress_lines": []}


def page_of(bisection):
    shown = BisectionOut.model_construct(**dict(bisection), waiting=None)
    values = {"bisection": shown, "job": None, "rungs": RUNGS, "markdown": None}
    return words(render("bisection.html", **VISITOR, **values))


@pytest.mark.parametrize("status", ["queued", "running"])
def test_a_bisection_with_no_change_yet_says_that_it_is_under_way(status):
    assert f"The bisection of repro is {status}." in page_of(made.bisection(status=status))


def test_a_running_bisection_shows_its_release_and_its_lines():
    found = made.change(last_rung="lines", **made.guilty_lines())
    page = page_of(made.bisection(found, status="running"))
    assert "torch 2.8.0 broke repro." in page
    assert "Cause torch/ops.py:3 in op" in page
    assert "Shrink the repro" not in page


def test_a_change_of_output_shows_its_diff():
    found = made.change(new=made.build("2.8.0"), check="output", difference="-loss 1\n+loss 2")
    page = page_of(made.bisection(found))
    assert "torch 2.8.0 changed what repro prints." in page
    assert "The output of 2.7.1 (-) and of 2.8.0 (+) -loss 1 +loss 2" in page
