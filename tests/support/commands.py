"""The command line in a process of its own, and what it leaves running."""

import json
import subprocess
import sys
import time

import psutil

COMMAND = [sys.executable, "-m", "torchbisect"]


def cli(*arguments, status=0):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, status=0):
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return json.loads(cli(*arguments[:end], "--json", *arguments[end:], status=status).stdout)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def processes_with(word):
    """Live processes that have this word among their arguments."""
    everything = psutil.process_iter(["cmdline"])
    return [process for process in everything if word in (process.info["cmdline"] or ())]


def outcomes(grid):
    return [cell.result.outcome.value for cell in grid.cells]


def only(grid):
    (cell,) = grid.cells
    return cell.result
