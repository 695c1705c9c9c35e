"""Run one command, and leave nothing of it behind.

Usage: supervise.py ORDER, where ORDER is a JSON object:

    command   the program and its arguments
    cwd       its working folder
    timeout   seconds, or null
    probe     the folder that the hook reports into, or null
    remove    a folder to delete if the caller is gone, or null

It stops when its standard input closes, as that does when the caller dies.

The command's output, cut to its head and tail, goes to standard output. Then one JSON object
that says how it ended goes to standard error.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from typing import Any

KEPT_BYTES = 256 * 1024  # of each end of the log
TICK = 0.02
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


class Log:
    """Passes the head on at once, and holds the tail back until the end."""

    def __init__(self) -> None:
        self.size = 0
        self.tail = bytearray()

    def read_from(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 16)
        room = max(KEPT_BYTES - self.size, 0)
        self.size += len(data)
        send(1, data[:room])
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]
        return bool(data)

    def finish(self) -> None:
        if self.size > 2 * KEPT_BYTES:
            send(1, f"\n[torchbisect: {self.size - 2 * KEPT_BYTES} bytes left out]\n".encode())
        send(1, bytes(self.tail))


def send(descriptor: int, data: bytes) -> None:
    with contextlib.suppress(BrokenPipeError):  # the caller is gone, and there is still cleaning up
        while data:
            data = data[os.write(descriptor, data) :]


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def read_text(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="replace") as file:
            return file.read(4 << 20)
    except OSError:
        return ""


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else []:
        fields = (
            read_text("/proc", name, "stat").rpartition(")")[2].split() if name.isdigit() else []
        )
        if fields:
            children.setdefault(int(fields[1]), []).append(int(name))
    found = list(children.get(os.getpid(), []))
    for pid in found:
        found += children.get(pid, [])
    return found


def kill_tree(leader: int) -> None:
    """Kill until no child is left. As a subreaper we inherit even those that ran away."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in descendants():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(TICK / 4)


def ask_for_stack(probe: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        pid, number = read_text(probe, "watched.txt").split()
        if sys.platform == "linux" and int(pid) not in descendants():
            return
        os.kill(int(pid), int(number))
        before = ""
        for _ in range(40):
            time.sleep(0.05)
            now = read_text(probe, "stack.txt")
            if now and now == before:
                return
            before = now


def watch(leader: int, output: int, log: Log, order: dict[str, Any]) -> dict[str, Any]:
    stopped: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: stopped.append(received))
    started = time.monotonic()
    sources = [output, 0]
    while True:
        ready = select.select(sources, [], [], TICK)[0]
        if output in ready and not log.read_from(output):
            sources.remove(output)
        seconds = time.monotonic() - started
        if stopped or 0 in ready:
            return {"end": "stopped", "seconds": seconds, "caller_gone": 0 in ready}
        pid = -1
        while pid:  # reaps inherited orphans as well
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == leader:
                return {
                    "end": "exit",
                    "seconds": seconds,
                    "status": os.waitstatus_to_exitcode(status),
                }
        if order["timeout"] is not None and seconds >= order["timeout"]:
            if order["probe"]:
                ask_for_stack(order["probe"])
            return {"end": "timeout", "seconds": seconds}


def supervise(order: dict[str, Any]) -> dict[str, Any]:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    output, inlet = os.pipe()
    try:
        child = subprocess.Popen(
            order["command"],
            cwd=order["cwd"],
            stdin=subprocess.DEVNULL,
            stdout=inlet,
            stderr=inlet,
            start_new_session=True,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        return {"end": "not started", "seconds": 0, "problem": str(error)}
    os.close(inlet)
    log = Log()
    try:
        ending = watch(child.pid, output, log, order)
    finally:
        kill_tree(child.pid)
    while select.select([output], [], [], 0)[0] and log.read_from(output):
        pass
    log.finish()
    ending["free_bytes"] = shutil.disk_usage(order["probe"] or "/").free
    if order["probe"]:
        ending["stack"] = read_text(order["probe"], "stack.txt")
        ending["report"] = read_text(order["probe"], "report.json")
    return ending


def kills_for_memory() -> bool:
    """Whether the kernel killed anything in this container. The engine can miss that."""
    for name in ("memory.events", "memory/memory.oom_control"):
        for line in read_text("/sys/fs/cgroup", name).splitlines():
            if line.startswith("oom_kill ") and int(line.split()[1]):
                return True
    return False


def main() -> None:
    order = json.loads(sys.argv[1])
    ending = supervise(order)
    ending["out_of_memory"] = os.getpid() == 1 and kills_for_memory()
    send(2, json.dumps(ending).encode() + b"\n")
    if ending.get("caller_gone") and order["remove"]:
        shutil.rmtree(order["remove"], ignore_errors=True)


if __name__ == "__main__":
    main()
