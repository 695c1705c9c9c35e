"""Running the command line, and what it leaves running."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from unittest import mock

import psutil

_THIS_CHECKOUT = [sys.executable, "-m", "torchbisect"]
COMMAND = list(_THIS_CHECKOUT)  # compatibility/record.py puts a released program here


def cli(*arguments, status=0):
    """Run a command in this process, since a new one spends seconds on its imports."""
    words = list(map(str, arguments))
    if COMMAND == _THIS_CHECKOUT:
        done = _call_main(words)
    else:
        done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, check=False)
    assert status in (None, done.returncode), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def _call_main(words):
    from torchbisect.cli.main import main

    status, on_terminate = 0, signal.getsignal(signal.SIGTERM)
    with (
        _captured("stdout", 1, "strict") as stdout,
        _captured("stderr", 2, "backslashreplace") as stderr,
        mock.patch("sys.argv", ["torchbisect", *words]),
        mock.patch("gc.freeze"),  # it would keep the garbage of earlier tests for good
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
        return subprocess.CompletedProcess(words, status, stdout(), stderr())


@contextmanager
def _captured(name, descriptor, errors):
    """Gives a function that reads what Python or a child process wrote to this stream."""
    with tempfile.TemporaryFile("a+", buffering=1, encoding="utf-8", errors=errors) as file:

        def read():
            file.seek(0)
            return file.read()

        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            with mock.patch.object(sys, name, file):
                yield read
        finally:
            os.dup2(original, descriptor)
            os.close(original)


def cli_json(*arguments, status=0):
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return json.loads(cli(*arguments[:end], "--json", *arguments[end:], status=status).stdout)


def wait_until(condition, seconds=60):
    """Ask less and less often, since each question takes CPU from the awaited work."""
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        assert waited < seconds, "waited in vain"
        time.sleep(min(0.05 + waited / 5, 0.4))


def processes_with(word):
    """Live processes that have this word among their arguments."""
    everything = psutil.process_iter(["cmdline"])
    return [process for process in everything if word in (process.info["cmdline"] or ())]


def outcomes(grid):
    return [cell.result.outcome.value for cell in grid.cells]


def only(grid):
    (cell,) = grid.cells
    return cell.result
