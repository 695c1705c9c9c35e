"""Findings appear as they are known, and no way of stopping loses them."""

import shlex
import signal
from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json, wait_until
from tests.support.forked import ForkedCommand
from tests.support.programs import PROGRAM, RAISES
from torchbisect import matrix
from torchbisect.caller import Caller
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.trials.budget import Budget
from torchbisect.runners.options import RunOptions
from torchbisect.subject import Subject

ENDS = ["--good", "2.7", "--bad", "2.8", "--steady"]
HEADLINE = "torch 2.8.0 broke repro. The release before it, 2.7.1, works."


@pytest.fixture
def gate(tmp_path):
    (path := tmp_path / "gate").touch()
    return path


@pytest.fixture
def hangs_on_the_latest(history, gate):
    """The cause is found, and then "Is it fixed?" waits until the gate is removed."""
    wait = f"while torch.release >= (2, 9) and os.path.exists({str(gate)!r}): time.sleep(0.02)"
    return history(".AA", ["2.7.1", "2.8.0", "2.9.0"], f"import os, time, torch\n{wait}")


def follow(line):
    """Run a command as it was printed."""
    program, *words = shlex.split(line)
    assert program == "torchbisect"
    return cli(*words, status=None)


@pytest.mark.parametrize(
    ("how", "reason"), [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "killed")]
)
def test_a_stopped_bisection_keeps_its_cause_and_goes_on_with_no_run_repeated(
    hangs_on_the_latest, gate, tmp_path, how, reason
):
    log = tmp_path / "log"
    log.touch()
    with ForkedCommand("bisect", hangs_on_the_latest, *ENDS, log=log) as running:
        wait_until(lambda: "run repro on torch 2.9.0" in log.read_text())
        assert HEADLINE in log.read_text()
        assert "torch/ops.py:3" in log.read_text()
        assert cli_json("show", "repro")["unfinished"] == []  # it is still running
        running.send_signal(how)
    if how == signal.SIGTERM:
        assert running.returncode == 130
        assert "The command was interrupted" in log.read_text()
        assert log.read_text().count(HEADLINE) == 1
    (stopped,) = cli_json("show", "repro")["unfinished"]
    assert stopped["stopped"] == reason
    assert f"torchbisect show {stopped['id']}" in cli("show").stdout
    shown = cli("show", stopped["id"]).stdout
    assert shown.startswith(HEADLINE)
    for part in ("torch/ops.py:3", f"The command was {reason}", stopped["resume"]):
        assert part in shown

    gate.unlink()
    done = follow(stopped["resume"])
    assert "No. 2.9.0, the latest release, fails too." in done.stdout
    assert "torch/ops.py:3" in done.stdout
    runs = [line for line in done.stderr.splitlines() if line.startswith(("run ", "torch 2"))]
    assert [line for line in runs if "2.9.0" not in line] == []
    assert "hybrid" not in done.stderr
    assert cli_json("show", "repro")["unfinished"] == []


@pytest.fixture
def time_ends_at(monkeypatch):
    """Let `--time-limit 1000` end when a step with this text begins, `after` earlier ones."""

    def arrange(text, after=0):
        from torchbisect.terminal.live import TerminalProgress

        budgets, step, up_to = [], TerminalProgress.step, Budget.up_to

        begun = []

        def remembering_up_to(budget, share=1):
            if budget.seconds == 1000:
                budgets.append(budget)
            return up_to(budget, share)

        def step_that_ends_the_time(progress, name):
            begun.append(name)
            if sum(text in each for each in begun) > after and budgets:
                budgets.pop()._started -= 1000
                progress.stop_flags[1].set()  # the first flag is Ctrl-C's
            return step(progress, name)

        monkeypatch.setattr(Budget, "up_to", remembering_up_to)
        monkeypatch.setattr(TerminalProgress, "step", step_that_ends_the_time)

    return arrange


def test_at_its_time_limit_a_bisection_answers_with_what_it_has(
    hangs_on_the_latest, gate, time_ends_at
):
    time_ends_at("run repro on torch 2.9.0")
    answer = cli_json("bisect", hangs_on_the_latest, *ENDS, "--time-limit", "1000")
    assert answer["summary"] == HEADLINE
    assert answer["stopped"] == "time_limit"
    assert answer["changes"][0]["lines"][0]["file"] == "torch/ops.py"
    assert answer["pin"] == "torch<2.8.0"
    assert answer["fixed"] is None
    assert answer["resume"] == answer["command"].removesuffix(" --time-limit 1000")
    gate.unlink()
    again = cli_json(*shlex.split(answer["resume"])[1:], "--budget", "500")
    assert again["stopped"] is again["resume"] is None
    assert again["changes"] == answer["changes"]  # with the same runs, and their seconds


def test_a_stop_before_a_change_is_confirmed_shows_what_each_build_did(history, time_ends_at):
    time_ends_at("run repro on torch 2.8.0", after=1)
    path = history(".A", ["2.7.1", "2.8.0"])
    answer = cli_json("bisect", path, *ENDS, "--time-limit", "1000", status=3)
    assert answer["summary"] == "The bisection of repro stopped before it found a change."
    assert [each["outcome"] for each in answer["tested"]] == ["pass", "fail"]


def test_a_real_time_limit_ends_a_run_that_hangs(index, script):
    path = script("import time\ntime.sleep(200)")
    done = cli("bisect", path, *ENDS, "--time-limit", "0.3", status=3)
    assert done.stdout.startswith("The bisection of repro stopped before it found a change.")
    assert "The time limit was reached" in done.stdout
    for verb in ("shrink", "workaround", "triage"):
        answer = cli_json(verb, path, *ENDS, "--time-limit", "0.2", status=3)
        assert answer["stopped"] == "time_limit"
        assert answer["resume"].startswith(f"torchbisect {verb} {path} --good 2.7")
        assert "The time limit was reached" in cli("show", answer["id"]).stdout
    assert not list(Path().glob("*_small.py"))
    grid = matrix(path, torch="2.7,2.8", time_limit=0.2)
    assert grid.exit_status == 3  # a gate must not go green on it
    assert grid.to_json()["resume"] == f"torchbisect matrix {path} --torch 2.7,2.8"


def test_a_matrix_keeps_its_finished_cells_at_the_time_limit(hangs_on_the_latest, time_ends_at):
    time_ends_at("run repro on torch 2.9.0")
    flags = "--torch", "2.7,2.8,2.9", "--time-limit", "1000"
    grid = cli_json("matrix", hangs_on_the_latest, *flags, status=1)
    assert [cell["outcome"] for cell in grid["cells"]] == ["pass", "fail"]
    assert grid["stopped"] == "time_limit"


@pytest.mark.parametrize("words", [["matrix", "--torch", "2.7,2.8,2.9"], ["bisect", *ENDS]])
def test_going_on_repeats_no_run_of_a_projects_command(history, time_ends_at, words):
    history(".AA", ["2.7.1", "2.8.0", "2.9.0"])
    time_ends_at("run project on torch 2.9.0")
    words = [*words, "--project", ".", "--time-limit", "1000", "--", "python", "repro.py"]
    said = follow(cli_json(*words, status=None)["resume"]).stderr
    assert "run project on torch 2.9.0" in said
    assert "run project on torch 2.7.1" not in said
    assert "run project on torch 2.7.1" in cli(*words, status=None).stderr


def test_a_killed_triage_has_left_its_findings_in_its_folder(two_releases, script, gate, tmp_path):
    wait = f"while not shrinkable and os.path.exists({str(gate)!r}): time.sleep(0.02)"
    two_releases(f"import sys\nshrinkable = 'json' in open(sys.argv[0]).read()\n{wait}\n{RAISES}")
    log, folder = tmp_path / "log", Path("repro_triage")
    log.touch()
    with ForkedCommand("triage", script(PROGRAM), *ENDS, log=log) as running:
        wait_until(lambda: "shrink repro" in log.read_text())
        running.kill()
    assert HEADLINE in log.read_text()
    assert "torch/ops.py" in (folder / "issue.md").read_text()
    stopped = cli_json("show", "repro")["unfinished"][0]
    assert stopped["stopped"] == "killed"
    assert stopped["bisection"]["summary"] == HEADLINE
    gate.unlink()
    assert follow(stopped["resume"]).returncode == 0
    assert [each.name for each in Path().glob("*_triage*")] == [folder.name]
    assert (folder / "small_repro.py").exists()


def test_slow_runs_are_reported_before_their_repeats(history, monkeypatch):
    monkeypatch.setattr("torchbisect.engine.bisect.first_look.SLOW_RUN_SECONDS", 0)
    monkeypatch.setenv("TORCHBISECT_JOBS", "2")
    runs = []

    def count_runs(answer):
        runs.append([each.runs for each in answer.changes[0].releases])

    caller = Caller(RunOptions(), on_finding=count_runs)
    request = Request(good="2.7", bad="2.8", until="release")
    caller.bisect(Subject([str(history(".A", ["2.7.1", "2.8.0"]))]), request)
    assert runs[0] == [1, 2]
    assert sum(runs[-1]) > 6


def test_a_job_streams_its_findings_and_keeps_them_when_it_is_cancelled(
    hangs_on_the_latest, gate, serve
):
    service = serve()
    service.add_as_operator(hangs_on_the_latest)
    job = service.begin("triages", repro="repro", good="2.7", bad="2.8", steady=True)
    wait_until(lambda: HEADLINE in service.get(f"/{job}"))
    assert service.get(job)["answer"] is None
    assert service.get(job)["so_far"]["verdict"] is None, "it depends on the latest release"
    assert service.get(job)["so_far"]["bisection"]["summary"] == HEADLINE
    service.ask("POST", f"{job}/cancel")
    findings = [event for event in service.events(job) if event["event"] == "finding"]
    assert {each["summary"] for each in findings} == {HEADLINE}
    assert "Cause" not in findings[0]["facts"]
    wait_until(lambda: service.get(job)["so_far"]["stopped"] == "interrupted")
    assert HEADLINE in service.get(f"/{job}")

    limited = {"repros": ["repro"], "torch": "2.9", "time_limit": 0.5}
    assert service.outcome(service.begin("matrix-runs", **limited))["stopped"] == "time_limit"
