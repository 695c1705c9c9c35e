"""Record what a repro prints through `sys.stdout`, and the deprecation warnings that it causes.

The log cannot serve for this, since it mixes standard output with standard error.
"""

from __future__ import annotations

import os
import sys
import warnings
import zlib

TYPE_CHECKING = False  # importing typing would slow the start of every run
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

KEPT_BYTES = 32 * 1024  # of each end of the output; the bytes between go into a checksum
MOST_WARNINGS, LONGEST_WARNING = 20, 300
NEAR_FRAMES = 4  # a warning from deeper inside a library is that library's own business
DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
# torch.compile leaves the frames of importlib alone, and Python leaves them out of a warning.
IMPORTLIB = "<frozen importlib._bootstrap>"


def as_importlib(function: Function) -> Function:
    function.__code__ = function.__code__.replace(co_filename=IMPORTLIB)
    return function


class OutputRecorder:
    def __init__(self) -> None:
        self.folder = f"{os.getcwd()}/"
        self.head, self.tail = bytearray(), bytearray()
        self.left_out, self.checksum = 0, 0
        self.warnings: list[str] = []
        self.write = sys.stdout.buffer.write
        self.show = warnings.showwarning
        vars(sys.stdout.buffer)["write"] = self.on_write
        warnings.showwarning = self.on_warning

    @as_importlib
    def on_write(self, data: Any) -> int:
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        # A warm run does not see what a library prints when it is imported, so no run records it.
        if not (frame and frame.f_back and self.is_imported_library(frame)):
            self.keep(bytes(data))
        return self.write(data)

    @as_importlib
    def keep(self, data: bytes) -> None:
        room = KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if len(self.tail) > KEPT_BYTES:
            self.left_out += len(self.tail) - KEPT_BYTES
            self.checksum = zlib.crc32(self.tail[:-KEPT_BYTES], self.checksum)
            del self.tail[:-KEPT_BYTES]

    @as_importlib
    def is_imported_library(self, frame: Any) -> bool:
        is_imported = frame.f_back.f_code.co_filename == IMPORTLIB
        return is_imported and not frame.f_code.co_filename.startswith(self.folder)

    @as_importlib
    def on_warning(
        self, message: Any, category: Any, filename: str, *rest: Any, **more: Any
    ) -> None:
        self.note_warning(message, category, filename, sys._getframe(1))
        self.show(message, category, filename, *rest, **more)

    @as_importlib
    def note_warning(self, message: Any, category: Any, filename: str, frame: Any) -> None:
        while frame and frame.f_globals.get("__name__") in ("warnings", "_py_warnings"):
            frame = frame.f_back
        callers = [filename]
        while frame and len(callers) <= NEAR_FRAMES and frame.f_code.co_filename != IMPORTLIB:
            callers.append(frame.f_code.co_filename)
            frame = frame.f_back
        text = self.describe(message, category, callers)
        if text and text not in self.warnings and len(self.warnings) < MOST_WARNINGS:
            self.warnings.append(text)

    @as_importlib
    def describe(self, message: Any, category: Any, files: list[str]) -> str | None:
        """None unless it is a deprecation, and one of these files is the repro's own."""
        text = " ".join(str(message).split())
        if not (issubclass(category, DEPRECATIONS) or "deprecated" in text.lower()):
            return None
        for name in files:
            if name.startswith(self.folder):
                return f"{category.__name__}: {text}"[:LONGEST_WARNING]
        return None

    def report(self) -> dict[str, object]:
        if not sys.stdout.closed:
            sys.stdout.flush()
        gap = ""
        if self.left_out:
            gap = f"\n[{self.left_out} more bytes, checksum c{self.checksum:08x}]\n"
        output = (self.head + gap.encode() + self.tail).decode(errors="backslashreplace")
        return {"output": output, "warnings": self.warnings}
