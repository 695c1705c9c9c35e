"""Run one command, and leave nothing of it behind.

Usage: supervise.py ORDER, where ORDER is a JSON object:

    command   the program and its arguments
    cwd       its working folder
    timeout   seconds, or null
    probe     the folder that the hook reports into, or null
    objects   a folder of which only compiled C++ outlasts a run, or null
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
import signal
import subprocess
import sys
import time
from collections.abc import Callable

TYPE_CHECKING = False  # this starts before every command, so it imports little
if TYPE_CHECKING:
    from typing import Any

KEPT_BYTES = 256 * 1024  # of each end of the log
TICK = 0.02
OBJECTS, MANIFEST = (".so", ".o", ".gch", ".pch"), "whole.list"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


class Log:
    """Passes the head on at once, and holds the tail back until the end."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.write = write
        self.size = 0
        self.tail = bytearray()

    def read_from(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 16)
        room = max(KEPT_BYTES - self.size, 0)
        self.size += len(data)
        self.write(data[:room])
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]
        return bool(data)

    def drain(self, pipe: int) -> None:
        while select.select([pipe], [], [], 0)[0] and self.read_from(pipe):
            pass

    def finish(self) -> None:
        if self.size > 2 * KEPT_BYTES:
            self.write(f"\n[torchbisect: {self.size - 2 * KEPT_BYTES} bytes left out]\n".encode())
        self.write(bytes(self.tail))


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
            return file.read(16 << 20)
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


def stop_signals() -> list[int]:
    """Those that arrive from now on."""
    stopped: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: stopped.append(received))
    return stopped


def watch(
    ended: Callable[[], int | None], sources: list[int], log: Log, order: dict[str, Any]
) -> dict[str, Any]:
    """`ended` gives the status, once there is one. The first source is the command's output."""
    stopped, started, output = stop_signals(), time.monotonic(), sources[0]
    sources = [*sources, 0]
    while True:
        ready = select.select(sources, [], [], TICK)[0]
        if output in ready and not log.read_from(output):
            sources.remove(output)
        seconds = time.monotonic() - started
        if stopped or 0 in ready:
            return {"end": "stopped", "seconds": seconds, "caller_gone": 0 in ready}
        status = ended()
        if status is not None:
            return {"end": "exit", "seconds": seconds, "status": status}
        if order["timeout"] is not None and seconds >= order["timeout"]:
            if order["probe"]:
                ask_for_stack(order["probe"])
            return {"end": "timeout", "seconds": seconds}


def reap(leader: int) -> int | None:
    """The leader's status if it has ended. Reaps inherited orphans as well."""
    pid = -1
    while pid:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == leader:
            return os.waitstatus_to_exitcode(status)
    return None


def start(order: dict[str, Any], output: int, *passed: int) -> subprocess.Popen[bytes]:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    return subprocess.Popen(
        order["command"],
        cwd=order["cwd"],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=passed,
        start_new_session=True,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )


def prune_objects(folder: str | None, *, whole: bool) -> None:
    """Keep compiled C++ alone. Unless the last run ended by itself, what it made may be cut off."""
    if not folder:
        return
    known, kept = set(read_text(folder, MANIFEST).split("\0")), []
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            path = os.path.join(parent, name)
            if name.endswith(OBJECTS) and (whole or path in known):
                kept.append(path)
            else:
                with contextlib.suppress(OSError):
                    os.unlink(path)
        if parent != folder:
            with contextlib.suppress(OSError):
                os.rmdir(parent)
    with contextlib.suppress(OSError), open(os.path.join(folder, MANIFEST), "w") as file:
        file.write("\0".join(kept))


def link_objects(folder: str | None) -> None:
    """Inductor's precompiled headers go to its default folder, whatever it is told."""
    if folder:
        with contextlib.suppress(OSError):
            os.symlink(folder, f"{os.environ['TMPDIR']}/torchinductor_{os.environ['USER']}")


def conclude(exit_report: dict[str, Any], order: dict[str, Any]) -> dict[str, Any]:
    """The ending with what the hook has reported. Call it when all processes are dead."""
    disk = os.statvfs(order["probe"] or "/")
    exit_report["free_bytes"] = disk.f_bavail * disk.f_frsize
    if order["probe"]:
        exit_report["stack"] = read_text(order["probe"], "stack.txt")
        exit_report["report"] = read_text(order["probe"], "report.json")
        exit_report["trace"] = read_text(order["probe"], "trace.txt")
    prune_objects(order["objects"], whole=exit_report.get("status", -1) >= 0)
    exit_report["out_of_memory"] = os.getpid() == 1 and kills_for_memory()
    return exit_report


def supervise(order: dict[str, Any]) -> dict[str, Any]:
    prune_objects(order["objects"], whole=False)
    link_objects(order["objects"])
    output, inlet = os.pipe()
    try:
        child = start(order, inlet)
    except OSError as error:
        return {"end": "not started", "seconds": 0, "problem": str(error)}
    os.close(inlet)
    log = Log(lambda data: send(1, data))
    try:
        exit_report = watch(lambda: reap(child.pid), [output], log, order)
    finally:
        kill_tree(child.pid)
    log.drain(output)
    log.finish()
    return conclude(exit_report, order)


def kills_for_memory() -> bool:
    """Whether the kernel killed anything in this container. The engine can miss that."""
    for name in ("memory.events", "memory/memory.oom_control"):
        for line in read_text("/sys/fs/cgroup", name).splitlines():
            if line.startswith("oom_kill ") and int(line.split()[1]):
                return True
    return False


def main() -> None:
    order = json.loads(sys.argv[1])
    exit_report = supervise(order)
    send(2, json.dumps(exit_report).encode() + b"\n")
    if exit_report.get("caller_gone") and order["remove"]:
        import shutil

        shutil.rmtree(order["remove"], ignore_errors=True)


if __name__ == "__main__":
    main()
