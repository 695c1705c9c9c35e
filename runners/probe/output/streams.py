"""Read a run's standard output and standard error: one log, and a text for each stream.

The command starts with one pipe for both. In a measured run each Python process then makes two
named pipes of its own, and announces them with a signal: see hook/torchbisect_streams.py. A signal
is written into a stream, and never reaches the log.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import stat
from collections.abc import Callable

from .text import Allowance, Text

KEPT_BYTES = 256 * 1024  # at each end of the log
MOST_PIPES, MOST_TEXTS = 400, 2_000
SIGNAL = re.compile(rb"\0\x1btorchbisect ([\w -]{1,100})\0")
NEW_PIPE = re.compile(r"(stdout|stderr) (\d+-\d+) (\d+) (\d+|-)")
BOTH, LOG_ONLY, TEXT_ONLY = "both", "log", "text"


class Stream:
    def __init__(self, name: str, text: Text, pids: list[int], rank: int | None) -> None:
        """`pids` lead from the first Python process to the one that owns the stream."""
        self.name, self.text, self.pids, self.rank = name, text, pids, rank
        self.mode = BOTH
        self.entry = ""  # in the folder of pipes


class Log:
    """Writes the start of the output at once, and buffers its tail until the end."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        pipe: int,
        probe: str | None = None,
        *,
        is_measured: bool = False,
    ) -> None:
        """With `probe`, make it before the command starts."""
        self.write = write
        self.size = 0
        self.tail = bytearray()
        self.allowance = Allowance(is_measured=is_measured)
        self.first = Stream("stdout", Text(self.allowance), [], None)
        self.pipes = {pipe: self.first}
        self.streams = [self.first]
        self.folder: int | None = None
        if probe:
            os.makedirs(f"{probe}/streams", exist_ok=True)
            self.folder = os.open(f"{probe}/streams", os.O_RDONLY | os.O_NOFOLLOW)
            status = os.fstat(pipe)
            name = f"{status.st_dev}-{status.st_ino}"  # by this, a process knows the run's pipes
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.folder))

    def read(self, ready: list[int]) -> bool:
        """Read from those that are its pipes. Returns whether one of them has closed."""
        closed = [pipe for pipe in ready if pipe in self.pipes and not self.read_from(pipe)]
        for pipe in closed:
            self.close(pipe)
        return bool(closed)

    def read_from(self, pipe: int) -> bool:
        """One read empties a pipe, so it never ends inside a signal."""
        stream = self.pipes[pipe]
        try:
            data = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return True
        for number, part in enumerate(SIGNAL.split(data)):
            if number % 2:
                self.obey(stream, part.decode())
                continue
            if stream.mode != TEXT_ONLY:
                self.add(part)
            if stream.mode != LOG_ONLY and self.folder is not None:
                stream.text.add(part)
        return bool(data)

    def add(self, data: bytes) -> None:
        room = max(KEPT_BYTES - self.size, 0)
        self.size += len(data)
        self.write(data[:room])
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]

    def obey(self, stream: Stream, words: str) -> None:
        if words in (BOTH, LOG_ONLY, TEXT_ONLY):
            stream.mode = words
        elif self.folder is not None and (found := NEW_PIPE.fullmatch(words)):
            name, entry, pid, rank = found.groups()
            pids = [*stream.pids, int(pid)]
            new = Stream(name, Text(self.allowance), pids, None if rank == "-" else int(rank))
            new.entry = entry
            with contextlib.suppress(OSError):
                self.open(new)

    def open(self, stream: Stream) -> None:
        """A process whose pipe is removed goes on writing to that of its parent."""
        if len(self.pipes) >= MOST_PIPES or len(self.streams) >= MOST_TEXTS:
            os.unlink(stream.entry, dir_fd=self.folder)
            return
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
        pipe = os.open(stream.entry, flags, dir_fd=self.folder)
        if stat.S_ISFIFO(os.fstat(pipe).st_mode):
            self.pipes[pipe] = stream
            self.streams.append(stream)
        else:
            os.close(pipe)

    def close(self, pipe: int) -> None:
        stream = self.pipes.pop(pipe)
        if stream is self.first:  # the caller owns that pipe
            return
        os.close(pipe)
        with contextlib.suppress(OSError):
            os.unlink(stream.entry, dir_fd=self.folder)
        if not stream.text.start:
            self.streams.remove(stream)

    def finish(self) -> None:
        """Call this after the processes that write have exited."""
        while self.pipes and (ready := select.select(list(self.pipes), [], [], 0)[0]):
            self.read(ready)
        for pipe in list(self.pipes):
            self.close(pipe)
        if self.folder is not None:
            os.close(self.folder)
        if self.size > 2 * KEPT_BYTES:
            self.write(f"\n[torchbisect: {self.size - 2 * KEPT_BYTES} bytes left out]\n".encode())
        self.write(bytes(self.tail))

    def report(self) -> list[dict[str, object]]:
        """A parent comes before its children, and those are in the order of their starts."""
        return [
            {"name": each.name, "rank": each.rank, "depth": len(each.pids), **each.text.report()}
            for each in sorted(self.streams, key=lambda each: each.pids)
            if each.text.start
        ]
