"""An answer is printed as it grows."""

import json
from functools import partial

import pytest

from tests.support import answers as made
from torchbisect.engine.bisect.causes import Operator
from torchbisect.engine.trials.budget import Stop
from torchbisect.terminal.answer import AnswerPrinter

HEADLINE = "torch 2.8.0 broke repro. The release before it, 2.7.1, works."


@pytest.fixture
def stages():
    """One bisection, each time that it finds something."""
    lines, pull = made.guilty_lines(), made.pull_request()
    changes = [
        made.change(last_rung="release"),
        made.change(last_rung="commit", commits=40),
        made.change(last_rung="lines", **lines, suspects=pull["suspects"], commits=40),
        made.change(**lines, **pull),
    ]
    running = [made.bisection(each, status="running", pin="torch<=2.7.1") for each in changes]
    return [
        made.bisection(status="running"),
        *running,
        made.bisection(changes[-1], pin="torch<2.8"),
    ]


def labels(text):
    return [line[2:14].strip() for line in text.splitlines() if line[:2] == "  " and line[2] != " "]


def test_each_finding_is_printed_once_as_soon_as_it_is_final(stages, capsys):
    printer, printed = AnswerPrinter(), []
    for answer in stages[:-1]:
        printer.update(answer)
        printed.append(capsys.readouterr().out)
    assert printed[0] == ""
    assert printed[1].startswith(f"{HEADLINE}\n")
    assert list(map(labels, printed)) == [[], ["Error"], [], ["Cause"], ["Pull request"]]

    printer.finish(stages[-1])
    streamed = "".join(printed) + capsys.readouterr().out
    AnswerPrinter().finish(stages[-1])
    assert streamed == capsys.readouterr().out
    assert "torch<=2.7.1" not in streamed


def test_a_triage_goes_on_to_the_small_repro_and_the_workaround(stages, capsys):
    done, printer = stages[-1], AnswerPrinter()
    triage = partial(made.triage, done, verdict="regression")
    printer.update(triage(shrunk=made.shrunk(lines_after=9, status="running"), status="running"))
    assert labels(capsys.readouterr().out) == ["Error", "Cause", "Pull request", "Pin"]
    printer.update(triage(shrunk=made.shrunk(), status="running"))
    assert "from 30 lines to 1," in capsys.readouterr().out
    whole = triage(shrunk=made.shrunk(), workarounds=[made.workaround()], title="T")
    printer.update(whole.model_copy(update={"status": "running"}))
    assert labels(capsys.readouterr().out) == ["Workaround"]
    printer.finish(whole)
    assert labels(capsys.readouterr().out) == ["Title"]


def test_a_stop_prints_what_was_held_back(stages, capsys):
    printer = AnswerPrinter()
    printer.update(stages[2])
    printer.finish(stages[2].model_copy(update={"stopped": Stop.INTERRUPTED, "resume": "again"}))
    printed = capsys.readouterr().out
    assert printed.count(HEADLINE) == 1
    assert labels(printed)[:5] == ["Error", "Cause", "Pin", "Stopped", "To go on"]
    assert "one of 40 commits" in printed


def test_an_answer_that_later_runs_overturn_is_corrected(stages, capsys):
    printer = AnswerPrinter()
    printer.update(stages[1])
    printer.finish(made.bisection(conclusion="The repro is flaky."))
    assert "Further runs changed the answer: No change was found" in capsys.readouterr().out


def test_with_json_the_findings_go_to_standard_error(stages, capsys):
    printer = AnswerPrinter(as_json=True)
    printer.update(stages[1])
    printer.finish(stages[-1])
    printed = capsys.readouterr()
    assert printed.err.startswith(HEADLINE)
    assert json.loads(printed.out)["pin"] == "torch<2.8"


def test_a_large_suite_fits_one_screen(capsys):
    words = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta"]
    rows = {f"test_{word}_{number}": [None, word] for word in words for number in range(9)}
    flags = {"project_flags": ["--project", "."], "project_command": ["pytest"]}
    AnswerPrinter().finish(made.grid(rows, is_suite=True, **flags))
    printed = capsys.readouterr().out
    assert printed.count("Next: torchbisect bisect --project . --good 2.7.1 --bad 2.8.0") == 5
    assert "And 2 more." in printed
    assert len(printed.splitlines()) <= 26


def test_a_caveat_that_a_later_rung_finds_repeats_the_headline_and_no_fact(stages, capsys):
    printer, last = AnswerPrinter(), stages[-1].model_copy(deep=True)
    printer.update(stages[1])
    last.changes[0].operators = [Operator(name="aten.a", proof="swap", random_stream="changed")]
    printer.finish(last)
    printed = capsys.readouterr().out
    assert f"\n{HEADLINE} The difference is a changed random stream" in printed
    assert labels(printed).count("Error") == 1
