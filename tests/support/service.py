"""`torchbisect serve` and `torchbisect worker` in processes of their own."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest
import requests

from tests.support.commands import COMMAND, wait_until
from tests.support.forked import ForkedCommand
from tests.support.postgres import free_port

TOKEN = "a-token-of-the-tests"


def _poll_often(prepare):
    """A job passes through several queues, and would wait at each for the next poll."""
    for module, name in [
        ("jobs.workflows", "POLL_SECONDS"),
        ("jobs.node", "POLL_SECONDS"),
        ("jobs.worker", "_POLL_SECONDS"),
        ("api.events", "_POLL_SECONDS"),
    ]:
        mock.patch(f"torchbisect.service.{module}.{name}", 0.15).start()
    if prepare:
        prepare()


class Process:
    def __init__(self, log, arguments, settings, ready, *, forked=False, prepare=None):
        self.prepare = prepare  # a function that a fork calls before the command
        self.log, self._arguments, self._ready = log, arguments, ready
        self.forked = forked  # a fork starts much sooner, but does not read PYTHONPATH
        self.settings = settings
        log.touch()

    def start(self):
        variables = {f"TORCHBISECT_{name.upper()}": str(v) for name, v in self.settings.items()}
        before = self.log.read_text().count(self._ready)
        if self.forked:
            prepare = partial(_poll_often, self.prepare)
            self.process = ForkedCommand(
                *self._arguments, log=self.log, variables=variables, prepare=prepare
            )
        else:
            with self.log.open("a") as log:
                self.process = subprocess.Popen(
                    [*COMMAND, *self._arguments], env=os.environ | variables, stdout=log, stderr=log
                )
        wait_until(
            lambda: (
                self.log.read_text().count(self._ready) > before or self.process.poll() is not None
            )
        )
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


class Service(Process):
    def __init__(self, log, flags, settings, *, forked=False, prepare=None):
        port = free_port()
        arguments = ["serve", "--port", str(port), *flags]
        super().__init__(log, arguments, settings, "serving http", forked=forked, prepare=prepare)
        self.url = f"http://127.0.0.1:{port}"
        self.headers = {"Authorization": f"Bearer {TOKEN}"}

    def ask(self, method, path, body=None, *, status=200, token=TOKEN, **options):
        url = self.url + (path if path.startswith("/") else f"/api/v1/{path}")
        headers = {"Authorization": token and f"Bearer {token}"} | options.pop("headers", {})
        response = requests.request(method, url, json=body, headers=headers, timeout=120, **options)
        assert response.status_code == status, response.text
        is_json = response.headers["Content-Type"] == "application/json"
        return response.json() if is_json else response.text

    def get(self, path, **parameters):
        return self.ask("GET", path, params=parameters)

    def refusal(self, method, path, body=None, *, status=422, **options):
        """The field and the message."""
        answer = self.ask(method, path, body, status=status, **options)
        assert list(answer) == ["error"]
        assert sorted(answer["error"]) == ["field", "message"]
        return answer["error"]["field"], answer["error"]["message"]

    def add(self, script):
        return self.ask(
            "POST", "repros", {"name": script.stem, "source": script.read_text()}, status=201
        )

    def add_as_operator(self, script):
        """Unlike a submitted repro, one in the corpus folder can read the test's files."""
        shutil.copy(script, self.settings["corpus"])

    def begin(self, kind, **body):
        """Gives the job's path."""
        return f"{kind}/{self.ask('POST', kind, body, status=202)['id']}"

    def events(self, job, **options):
        blocks = self.ask("GET", f"{job}/events", **options).strip().split("\n\n")
        events = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
        return [event | json.loads(event["data"]) for event in events if "data" in event]

    def outcome(self, job, status="done"):
        """Waits for its end."""
        wait_until(lambda: self.get(job)["status"] not in ("queued", "running"), 240)
        answer = self.get(job)
        assert answer["status"] == status, answer
        return answer


@pytest.fixture
def _processes():
    started = []
    yield started
    for each in started:
        with suppress(AttributeError):
            each.stop()
        print(each.log.read_text())  # noqa: T201 - pytest shows it if the test has failed
    for each in started:
        assert "Traceback" not in each.log.read_text()
        assert TOKEN not in each.log.read_text()


@pytest.fixture
def serve(tmp_path, _processes):
    """Other keywords are settings. Its corpus folder is empty, and its watch off."""
    (tmp_path / "corpus").mkdir()

    def start(*flags, forked=True, prepare=None, **settings):
        settings = {"token": TOKEN, "watch": "off", "corpus": tmp_path / "corpus"} | settings
        log = tmp_path / f"serve-{len(_processes)}.log"
        _processes.append(Service(log, flags, settings, forked=forked, prepare=prepare))
        return _processes[-1].start()

    return start


@pytest.fixture
def worker(tmp_path, _processes):
    """As on another machine: with a home and a cache of its own."""

    def start(*flags, **settings):
        place = tmp_path / f"worker-{len(_processes)}"
        place.mkdir()
        settings = {"home": place, "cache": place / "cache"} | settings
        arguments = ["worker", *flags]
        _processes.append(Process(place / "log", arguments, settings, "jobs from", forked=True))
        return _processes[-1].start()

    return start


@pytest.fixture
def hook():
    """A webhook that refuses its first post. Gives its URL, and the posts that it took."""
    posts, statuses = [], [503]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.extend([] if statuses else [body | {"key": self.headers["Idempotency-Key"]}])
            self.send_response(statuses.pop() if statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-path", posts
        server.shutdown()
