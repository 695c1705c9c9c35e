"""200 kills at seeded moments, 50 for each command. Each round ends as a run with no kill does."""

import random
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import pytest

from tests.support.commands import cli_json, outcomes, wait_until
from tests.support.forked import ForkedCommand
from tests.support.kills import kill, leftovers, processes_in
from tests.support.programs import PROGRAM
from torchbisect import matrix

pytestmark = pytest.mark.acceptance
KILLS, MOST_IN_A_ROUND = 50, 5
ENDS = ["--good", "2.7", "--bad", "2.8", "--steady"]


class Rounds:
    """Each round has a new home and a new cache."""

    def __init__(self, tmp_path, monkeypatch, seed):
        self.random = random.Random(seed)
        self.root, self.project = tmp_path / "round", tmp_path / "project"
        self.home, self.cache, self.temporary = (self.root / n for n in ("home", "cache", "tmp"))
        self.kills = self.kills_with_leftovers = 0
        self._seen = set()
        monkeypatch.setenv("TORCHBISECT_HOME", str(self.home))
        monkeypatch.setenv("TORCHBISECT_CACHE", str(self.cache))

    def begin(self):
        shutil.rmtree(self.root, ignore_errors=True)
        self.temporary.mkdir(parents=True)
        self._seen = set()

    def start(self, *arguments):
        return ForkedCommand(
            *arguments, log=self.root / "log", variables={"TMPDIR": str(self.temporary)}
        )

    def kill_soon(self, process, seconds):
        """Return False if the process ended first."""
        with suppress(subprocess.TimeoutExpired):
            process.wait(self.random.uniform(0, seconds))
        if process.poll() is not None or not kill(
            process, with_children=self.random.random() < 0.5
        ):
            return False
        wait_until(lambda: not processes_in(self.root))
        self.kills += 1
        self.kills_with_leftovers += bool(leftovers(self.temporary, self.cache))
        self._seen |= {*self.rows("SELECT id FROM result")}
        return True

    def rows(self, query):
        if not (database := self.home / "torchbisect.db").exists():
            return []
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            is_migrated = connection.execute("SELECT * FROM sqlite_master").fetchall()
            return connection.execute(query).fetchall() if is_migrated else []

    def end(self):
        """Check the round, and return how many results it stored of each kind."""
        assert self._seen <= {*self.rows("SELECT id FROM result")}, "a result was lost"
        assert self.rows("PRAGMA integrity_check") == [("ok",)]
        counted = self.rows("SELECT coalesce(sum(results), 0) FROM result_count")
        assert counted == self.rows("SELECT count(*) FROM result")
        wait_until(lambda: not processes_in(self.root))
        assert leftovers(self.temporary, self.cache, self.home, self.project) == []
        joined = "result JOIN build ON build.id = build_id"
        return Counter(self.rows(f"SELECT repro_id, version, outcome, warm FROM {joined}"))

    def compare(self, arguments, status, answer):
        """`answer` reads the outcome of a round from the store or the files."""
        self.begin()
        started = time.monotonic()
        assert self.start(*arguments).wait() == status, (self.root / "log").read_text()
        seconds, results, expected = time.monotonic() - started, self.end(), answer()
        while self.kills < KILLS:
            self.begin()
            process = self.start(*arguments)
            for _ in range(min(MOST_IN_A_ROUND, KILLS - self.kills)):
                if not self.kill_soon(process, seconds / 2) or self.is_answered():
                    break
                process = self.start(*arguments)
            log = self.root / "log"
            assert process.wait() in (status, -9), log.read_text()
            if process.returncode == -9:  # it had stored its answer, so only start something
                assert self.start("cache", "list").wait() == 0
            assert "Traceback" not in log.read_text()
            assert self.end() - results == Counter(), "a result was stored twice"
            assert answer() == expected
        self.report(arguments[0])

    def is_answered(self):
        return ("done",) in self.rows("SELECT status FROM bisection")

    def report(self, name):
        assert self.kills_with_leftovers, "no kill left anything, so nothing was checked"
        print(f"{name}: {self.kills} kills, {self.kills_with_leftovers} with leftovers")  # noqa: T201


@pytest.fixture
def rounds(tmp_path, monkeypatch, empty_index, request):
    return Rounds(tmp_path, monkeypatch, request.node.name)


def three_repros(script):
    bodies = ["import torch", "import torch\nassert torch.release < (2, 8)", "import sys"]
    return [script(body, name=f"repro_{number}") for number, body in enumerate(bodies)]


def test_matrix(rounds, index, script):
    def grid():
        return [(c["repro"], c["version"], c["outcome"]) for c in cli_json("show")["cells"]]

    rounds.compare(["matrix", *three_repros(script), "--torch", "all"], 1, grid)


def test_bisect(rounds, two_releases, script):
    def answer():
        ((key, status),) = rounds.rows("SELECT id, status FROM bisection")
        found = cli_json("show", key)
        assert found["changes"][0]["lines"]
        return status, found["pin"], found["changes"][0]["lines"]

    two_releases()
    rounds.compare(["bisect", script(PROGRAM), *ENDS], 0, answer)


def test_shrink(rounds, two_releases, script):
    def answer():
        files = sorted(each.name for each in rounds.project.iterdir())
        small = rounds.project / "repro_small.py"
        shown = outcomes(matrix(small, torch="2.7,2.8", cold=True))
        is_short = len(small.read_text().splitlines()) < 15
        small.unlink()
        return files, shown, is_short

    two_releases()
    rounds.compare(["shrink", script(PROGRAM), *ENDS], 0, answer)


def test_the_service(rounds, two_releases, script, serve, monkeypatch):
    def one_round(kills):
        rounds.begin()
        with monkeypatch.context() as patch:
            patch.setenv("TMPDIR", str(rounds.temporary))
            service = serve()
            for path in [*three_repros(script), script(PROGRAM)]:
                service.add(path)
            jobs = [service.begin("matrix-runs", torch="2.7,2.8", repros=["repro_0", "repro_1"])]
            jobs += [service.begin("bisections", repro="repro", good="2.7", bad="2.8", steady=True)]
            for _ in range(kills):
                if all(service.get(job)["status"] == "done" for job in jobs):
                    break
                assert rounds.kill_soon(service.process, 3)
                service.start()
        grid, found = map(service.outcome, jobs)
        assert rounds.rows("SELECT count(*) FROM job") == [(2,)]
        assert service.stop() == 0
        assert list(rounds.home.glob("workers/*")) == []
        return rounds.end(), [c["outcome"] for c in grid["cells"]], found["changes"][0]["lines"]

    two_releases()
    results, *expected = one_round(0)
    while rounds.kills < KILLS:
        stored, *answers = one_round(min(MOST_IN_A_ROUND, KILLS - rounds.kills))
        assert stored - results == Counter()
        assert answers == expected
    rounds.report("serve")
