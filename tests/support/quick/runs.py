"""Start supervisors as forks of `template.py`."""

import atexit
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from torchbisect.runners.common.package_data import PROBE

_TEMPLATE = Path(__file__).with_name("template.py")
_lines = {}  # to the template of each process, by its id
_starting = threading.Lock()


class ForkedSupervisor:
    """Takes the arguments of `start_supervisor`, and acts as its `Popen` does."""

    def __init__(self, module, arguments_json, variables, sandbox, stderr=subprocess.PIPE):
        run = {"variables": dict(variables), "sandbox": sandbox}
        request = json.dumps({"module": module, "arguments": arguments_json, "run": run})
        (reads, stdin), *outputs = (os.pipe() for _ in range(4))
        theirs = [reads, *(writes for _, writes in outputs)]
        rules = [sandbox["ruleset"]] if sandbox and "ruleset" in sandbox else []
        socket.send_fds(_line(), [request.encode()], theirs + rules)
        for descriptor in theirs:
            os.close(descriptor)
        self.stdin = os.fdopen(stdin, "wb", buffering=0)
        self.stdout, self.stderr, self._alive = (
            os.fdopen(ours, "rb", buffering=0) for ours, _ in outputs
        )

    def communicate(self):
        self.stdin.close()
        self.stdout.read()
        self.stderr.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in (self.stdout, self.stderr, self.stdin):
            stream.close()
        with self._alive:
            self._alive.read()


def _line():
    with _starting:
        if os.getpid() not in _lines:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            libraries = {k: v for k, v in os.environ.items() if k == "LD_LIBRARY_PATH"}
            with theirs:
                template = subprocess.Popen(
                    [sys.executable, "-u", _TEMPLATE, PROBE.parent, str(theirs.fileno())],
                    env={"LANG": "C.UTF-8", **libraries},
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            atexit.register(_stop, ours, template)
            _lines[os.getpid()] = ours
        return _lines[os.getpid()]


def _stop(line, template):
    line.close()
    with suppress(subprocess.TimeoutExpired):
        template.wait(5)
