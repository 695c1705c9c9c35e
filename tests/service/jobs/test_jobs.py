"""Jobs outlast kills, stop when told, and are shared among workers."""

import os
import random
import shutil
import signal
import uuid
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from dbos import DBOS

from tests.support.commands import processes_with, wait_until

# A run takes the first free number, and waits until the test allows that one. It asks with
# os.access, since a file that it was seen to look for would be an input that changes.
TAKES_TURNS = """\
import torch, itertools, os, time
for number in itertools.count(1):
    try:
        os.mkdir(f"{turns}/begun/{{number}}")
        break
    except FileExistsError:
        pass
while not os.access(f"{turns}/allowed/{{number}}", os.F_OK):
    time.sleep(0.02)
"""


def upgrade_the_workflows():
    """Give every workflow another source.

    Unless DBOS is given a version, it makes one from that source, and leaves other versions' jobs.
    """
    register = DBOS.workflow

    def workflow(**options):
        def decorate(function):
            def upgraded(*arguments):
                os.write(1, f"upgraded {options['name']}\n".encode())
                return function(*arguments)

            upgraded.__qualname__ = function.__qualname__
            return register(**options)(upgraded)

        return decorate

    DBOS.workflow = staticmethod(workflow)


@pytest.fixture
def sleeper(script, tmp_path):
    """A repro that hangs until `gate` exists, and the word by which its child is found."""
    word, gate = f"sleeper-{uuid.uuid4()}", tmp_path / "gate"
    # The shell would say that its child was killed, which is a difference of output.
    shell = f"exec 2>/dev/null; test -e {gate} || sleep 300; :"
    sleep = f"subprocess.run(['sh', '-c', {shell!r}, {word!r}])"
    return script(f"import torch, subprocess\n{sleep}\nassert torch.release < (2, 8)"), word, gate


def test_cancelling_stops_the_running_repro_and_a_retry_goes_on(index, serve, sleeper):
    (path, word, gate), service = sleeper, serve()
    service.add_as_operator(path)
    bodies = {
        "matrix-runs": {"torch": "2.7,2.8"},
        "bisections": {
            "repro": "repro",
            "good": "2.7",
            "bad": "2.8",
            "until": "release",
            "steady": True,
        },
    }
    jobs = []
    for kind, body in bodies.items():
        jobs.append(service.begin(kind, **body))
        wait_until(lambda: processes_with(word))
        assert service.ask("POST", f"{jobs[-1]}/cancel")["status"] == "cancelled"
        wait_until(lambda: not processes_with(word), 10)
    assert service.get("repros/repro/results")["items"] == []
    gate.touch()
    for job in jobs:
        assert service.events(job)[-1]["status"] == "cancelled"
        service.ask("POST", f"{job}/retry", status=202)
        assert [change["direction"] for change in service.outcome(job)["changes"]] == ["regression"]


def test_a_retry_of_a_fresh_matrix_repeats_no_finished_run(index, serve, sleeper, script):
    (path, word, gate), service = sleeper, serve()
    for each in (path, script(name="quick")):
        service.add_as_operator(each)
    job = service.begin("matrix-runs", repros=["quick", "repro"], torch="2.7", fresh=True)
    wait_until(lambda: processes_with(word) and service.get(job)["cells"])
    service.ask("POST", f"{job}/cancel")
    wait_until(lambda: not processes_with(word), 10)
    gate.touch()
    service.ask("POST", f"{job}/retry", status=202)
    assert len(service.outcome(job)["cells"]) == 2
    assert len(service.get("repros/quick/results")["items"]) == 1


def test_on_a_gpu_worker_a_repro_for_the_cpu_runs_on_the_cpu(gpus, index, serve, script):
    gpus()
    service = serve()
    service.add(script(options='device = "cpu"'))
    run = service.outcome(service.begin("matrix-runs", torch="2.8"))
    assert run["device"] == "cuda"
    assert run["cells"][0]["device"] == "cpu"
    assert run["cells"][0]["outcome"] == "pass"


def test_a_job_outlasts_a_stop_and_an_upgrade_of_its_workflows(index, serve, sleeper):
    (path, word, gate), service = sleeper, serve()
    service.add_as_operator(path)
    job = service.begin("matrix-runs", torch="2.7,2.8")
    wait_until(lambda: processes_with(word))
    assert service.stop() == 0
    assert processes_with(word) == []
    gate.touch()
    service.prepare = upgrade_the_workflows
    assert [cell["outcome"] for cell in service.start().outcome(job)["cells"]] == ["pass", "fail"]
    service.stop()
    assert "upgraded job" in service.log.read_text()


def test_a_job_says_what_it_waits_for_and_why_it_failed(index, serve, script):
    service = serve()
    service.add(script())
    job = service.begin("bisections", repro="repro", device="cuda")
    assert service.get(job)["status"] == "queued"
    assert "No cuda worker" in service.get(job)["waiting"]
    assert service.ask("POST", f"{job}/cancel")["waiting"] is None
    job = service.begin("matrix-runs", torch="2.8", **{"with": ["absent"]})
    assert "no package of that name" in service.outcome(job, "failed")["error"]


def test_kills_at_seeded_moments_lose_and_double_nothing(history, serve, script, tmp_path):
    turns = tmp_path / "turns"
    path = history(".A.", ["2.7.1", "2.8.0", "2.9.0"], before=TAKES_TURNS.format(turns=turns))
    absent = script(name="absent", header='dependencies = ["absent"]')

    def allow(count):
        for number in range(1, count + 1):
            (turns / "allowed" / str(number)).touch()

    def finish(kills_in_a_job, **settings):
        # The runs count their turns in files, which a sandbox would drop.
        service, dice = serve(sandbox="none", **settings), random.Random(6)
        answers = []
        for each in (path, absent):
            service.add_as_operator(each)
        for kind, body in [
            ("matrix-runs", {"torch": "all", "fresh": True}),
            ("bisections", {"repro": "repro", "good": "2.7", "bad": "2.8"}),
        ]:
            shutil.rmtree(turns, ignore_errors=True)
            for name in ("begun", "allowed"):
                (turns / name).mkdir(parents=True)
            job = service.begin(kind, **body)
            # Each job needs more than three runs, so it cannot end before its last kill.
            for allowed in sorted(dice.choices(range(1, 4), k=kills_in_a_job)):
                allow(allowed)
                # The kill comes while an allowed run ends and is stored, or while the next waits.
                wait_until((turns / "begun" / str(allowed + dice.randrange(2))).exists)
                assert service.get(job)["status"] != "done", "this kill would prove nothing"
                service.kill()
                service.start()
            allow(200)
            answers.append(service.outcome(job))
        results = Counter(
            (name, r["version"], r["outcome"], r["warm"], *r["env"])
            for name in ("repro", "absent")
            for r in service.get(f"repros/{name}/results", limit=200)["items"]
        )
        (change,) = answers[1]["changes"]
        ends = [(change[end]["version"], change[end]["runs"]) for end in ("before", "after")]
        cells = [(cell["version"], cell["outcome"]) for cell in answers[0]["cells"]]
        service.stop()
        return cells, ends, change["lines"], answers[1]["pin"], results

    calm = finish(0)
    assert finish(2, home=tmp_path / "killed") == calm
    assert [version for version, _ in calm[1]] == ["2.7.1", "2.8.0"]
    assert len(calm[0]) == 6


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_workers_on_postgresql_share_a_matrix_and_take_over_from_a_lost_one(
    postgres, index, serve, worker, sleeper, how
):
    (path, word, gate), service = sleeper, serve("--no-worker")
    service.add_as_operator(path)
    job = service.begin("matrix-runs", torch="2.6,2.7,2.8")
    assert "No cpu worker" in service.get(job)["waiting"]
    lost, other = worker(worker_timeout=3), worker(worker_timeout=6)
    wait_until(lambda: len(processes_with(word)) == 2)
    assert all(": build 2." in each.log.read_text() for each in (lost, other))
    lost.process.send_signal(how)
    gate.touch()
    for process in processes_with(word):
        with suppress(psutil.Error):
            for child in process.children():
                child.kill()
    cells = service.outcome(job)["cells"]
    assert [cell["outcome"] for cell in cells] == ["pass", "pass", "fail"]
    assert "AssertionError" in service.get(f"results/{cells[2]['result_id']}/log")
    assert len(service.get("workers")["items"]) == 1
    lost.process.send_signal(signal.SIGCONT)  # one that was only stalled must add nothing
    lost.stop()
    results = service.get("repros/repro/results")["items"]
    assert len({(r["version"], r["warm"]) for r in results}) == len(results) == 5
