"""The guard sees each call of a run that would change a file, before the kernel carries it out.

Mounts or Landlock keep a hostile run in. The guard adds what they lack: it learns the path of a
refused write even if C makes it or the script hides the error, and it stops a `chmod`, a signal or
a connection that Landlock would let through.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import threading
from typing import Any

from . import calls, kernel, peers
from .writes import Writes

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_QUESTION, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_GO_ON = 1
_LONGEST_PATH, _LONGEST_ADDRESS = 4096, 128
_AT_SYMLINK_NOFOLLOW = 0x100
# These lead to the descriptors of whichever process follows them.
_OF_THE_CALLER = {
    "/proc/self": "",
    "/proc/thread-self": "",
    "/dev/fd": "/fd",
    "/dev/stdin": "/fd/0",
    "/dev/stdout": "/fd/1",
    "/dev/stderr": "/fd/2",
}


class Guard:
    def __init__(self, plan: dict[str, Any], writes: Writes) -> None:
        self._plan = plan
        self._writes = writes
        self._names = {number: name for name, number in calls.numbers().items()}
        self._shares_network = plan["kind"] == "landlock"
        asked = [*calls.WRITES]
        if plan["offline"]:
            asked.append("connect")
        if plan["guards_signals"]:
            asked += calls.SIGNALS
        absent = calls.KEYRING if plan["hides_files"] else ()
        only_tcp = plan["offline"] and self._shares_network
        self._filter = calls.make_filter(asked, absent, only_tcp=only_tcp)
        self._ours, self._theirs = socket.socketpair()

    def attach(self) -> None:
        """Call it in the command's process, between fork and exec."""
        socket.send_fds(self._theirs, [b"."], [calls.install_filter(self._filter)])

    def start(self) -> None:
        """Call it in the supervisor, once the command has started."""
        (listener,) = socket.recv_fds(self._ours, 1, 1)[1]
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def _serve(self, listener: int) -> None:
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while not waiting.poll()[0][1] & select.POLLHUP:  # until the last process has gone
            question = bytearray(_QUESTION.size)
            with contextlib.suppress(OSError):  # the caller was killed, or got a signal
                fcntl.ioctl(listener, _RECEIVE, question)
                key, pid, _, number, _, _, *arguments = _QUESTION.unpack(question)
                error = self._answer(self._names[number], pid, arguments)
                flags = _GO_ON if error is None else 0
                fcntl.ioctl(listener, _SEND, _ANSWER.pack(key, 0, -(error or 0), flags))

    def _answer(self, name: str, pid: int, arguments: list[int]) -> int | None:
        """Return the call's error number, 0 if it is done, or None to let the kernel do it."""
        try:
            if name in calls.SIGNALS:
                return peers.check_signal(_as_int(arguments[0]))
            if name == "connect":
                address = _read(pid, arguments[1], min(arguments[2], _LONGEST_ADDRESS))
                return self._check_connection(pid, address)
            return self._check_write(name, pid, arguments)
        except PermissionError:  # the process does not let us read its memory
            return errno.EACCES if self._shares_network else None
        except Exception:  # a bad pointer or descriptor, which the kernel will report
            return None

    def _check_connection(self, pid: int, address: bytes) -> int | None:
        (family,) = struct.unpack_from("H", address)
        if family == socket.AF_UNIX and address[2:3] != b"\0":
            name = os.fsdecode(address[2:].partition(b"\0")[0])
            path = _resolved(pid, kernel.AT_FDCWD, name, follow=True)
            return None if self._writes.is_of_the_run(path) else errno.ECONNREFUSED
        return peers.check_connection(family, address) if self._shares_network else None

    def _check_write(self, name: str, pid: int, arguments: list[int]) -> int | None:
        effect, folder, text = calls.WRITES[name]
        follow = effect in ("open", "change")
        if name in calls.NO_FOLLOW_ARGUMENT:
            follow = not arguments[calls.NO_FOLLOW_ARGUMENT[name]] & _AT_SYMLINK_NOFOLLOW

        def path_at(offset: int) -> str:
            base = kernel.AT_FDCWD if folder is None else _as_int(arguments[folder + offset])
            pointer = 0 if text is None else arguments[text + offset]
            given = _read(pid, pointer, _LONGEST_PATH).partition(b"\0")[0] if pointer else b""
            return _resolved(pid, base, os.fsdecode(given), follow=follow)

        second = 1 if folder is None else 2
        if effect == "link":
            return self._writes.link(path_at(0), path_at(second))
        if effect == "rename":
            is_plain = name != "renameat2" or not arguments[4]
            return self._writes.rename(path_at(0), path_at(second), is_plain=is_plain)
        if name in calls.OPEN_FLAGS_ARGUMENT:
            flags = arguments[calls.OPEN_FLAGS_ARGUMENT[name]]
            if flags & os.O_TMPFILE == os.O_TMPFILE:  # a file with no name, in that folder
                return self._writes.check("create", f"{path_at(0)}/(unnamed)")
            if flags & os.O_CREAT and flags & os.O_EXCL:
                effect = "create"
            elif not flags & os.O_CREAT:
                effect = "change"
        return self._writes.check(effect, path_at(0))


def _as_int(argument: int) -> int:
    return ctypes.c_int(argument).value


def _read(pid: int, pointer: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, pointer)
    finally:
        os.close(memory)


def _resolved(pid: int, folder: int, path: str, *, follow: bool) -> str:
    """Return the absolute path, with no link in it but perhaps its last part."""
    if not path.startswith("/"):
        base = os.readlink(f"/proc/{pid}/{'cwd' if folder == kernel.AT_FDCWD else f'fd/{folder}'}")
        if not base.startswith("/"):  # a pipe or a socket
            return f"/proc/{pid}/fd/{folder}"
        path = os.path.join(base, path)
    for start, inner in _OF_THE_CALLER.items():
        if f"{path}/".startswith(f"{start}/"):
            path = f"/proc/{pid}{inner}{path[len(start) :]}"
    parent, name = os.path.split(path.rstrip("/"))
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), name)
