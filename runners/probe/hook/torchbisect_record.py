"""Record the deprecation warnings that a repro causes."""

from __future__ import annotations

import os
import sys
import warnings

TYPE_CHECKING = False  # importing typing would slow the start of every run
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

MOST_WARNINGS, LONGEST_WARNING = 20, 300
NEAR_FRAMES = 4  # a warning from deeper inside a library is that library's own business
DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
# torch.compile leaves the frames of importlib alone, and Python leaves them out of a warning.
IMPORTLIB = "<frozen importlib._bootstrap>"


def as_importlib(function: Function) -> Function:
    function.__code__ = function.__code__.replace(co_filename=IMPORTLIB)
    return function


class DeprecationRecorder:
    def __init__(self) -> None:
        self.folder = f"{os.getcwd()}/"
        self.warnings: list[str] = []
        self.show = warnings.showwarning
        warnings.showwarning = self.on_warning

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
        return {"warnings": self.warnings}
