"""Write down which functions and lines of some packages a run executes, each when first seen.

A record is a line: `F number path` names a file, `C number name` a call, `L number line` a line,
and `M 0 path` a file that is imported. Each is written at once, so that a crash or a hang loses
nothing. What runs during an import is left out.
"""

from __future__ import annotations

import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

QUIET_CALLS = 150  # after this many calls with no new line, a function's lines are not watched


def disguise(function: Any) -> Any:
    """Make a function look like part of importlib, so that torch.compile does not compile it."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib, as a tracer>")
    return function


class Tracer:
    def __init__(self, output: int, packages: list[str]) -> None:
        self.output = output
        self.packages = packages
        self.numbers: dict[str, int | None] = {}
        self.importing = 0
        self.modules: set[str] = set()
        # Keyed by id, since hashing code is slow. The values are the code, its tracer and calls
        # left.
        self.watched: dict[int, list[Any]] = {}

    @disguise
    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if self.importing:
            return None
        code = frame.f_code
        entry = self.watched.get(id(code))
        if entry is None:
            if code.co_name == "_find_and_load":
                self.importing, frame.f_trace_lines = 1, False
                return self.on_import
            entry = self.watch(code)
        if entry[2] <= 0:
            return None
        entry[2] -= 1
        return entry[1]

    @disguise
    def on_import(self, _frame: FrameType, event: str, _argument: object) -> Any:
        if event == "return":
            self.note_modules()
            self.importing = 0
        return self.on_import

    @disguise
    def note_modules(self) -> None:
        for name in sys.modules.keys() - self.modules:
            self.modules.add(name)
            top, path = name.partition(".")[0], name.replace(".", "/")
            if top in self.packages or f"{top}.py" in self.packages:
                # Reading a module's attributes may run its code, so write both possible paths.
                os.write(self.output, f"M 0 {path}.py\nM 0 {path}/__init__.py\n".encode())

    @disguise
    def watch(self, code: CodeType) -> list[Any]:
        entry = self.watched[id(code)] = [code, None, 0]
        number = self.number(code.co_filename)
        if number is None:
            return entry
        os.write(self.output, f"C {number} {code.co_name}\n".encode())
        seen = set()

        def on_line(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line" and frame.f_lineno not in seen:
                seen.add(frame.f_lineno)
                entry[2] = QUIET_CALLS
                os.write(self.output, f"L {number} {frame.f_lineno}\n".encode())
            return on_line

        entry[1:] = on_line, QUIET_CALLS
        return entry

    @disguise
    def number(self, filename: str) -> int | None:
        if filename not in self.numbers:
            path = filename.rpartition("/site-packages/")[2]
            wanted = path.partition("/")[0] in self.packages
            self.numbers[filename] = len(self.numbers) if wanted else None
            if wanted:
                os.write(self.output, f"F {self.numbers[filename]} {path}\n".encode())
        return self.numbers[filename]


def start(path: str, packages: list[str]) -> None:
    tracer = Tracer(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), packages)
    tracer.note_modules()
    os.register_at_fork(after_in_child=disguise(lambda: sys.settrace(None)))
    threading.settrace(tracer.on_call)
    sys.settrace(tracer.on_call)
