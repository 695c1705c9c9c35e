"""Note each warning that passes Python's filters, whoever raises it and wherever it is shown."""

from __future__ import annotations

import warnings

TYPE_CHECKING = False  # importing typing would slow the start of every run
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .torchbisect_record import as_importlib
else:
    from torchbisect_record import as_importlib

MOST_WARNINGS = 200  # as in results/measurements.py
LONGEST_WARNING = 4000  # it is shortened when its secrets have been masked
NO_DIGITS = str.maketrans("", "", "0123456789")


def watch_warnings(note: Callable[..., None]) -> None:
    """`logging` and pytest replace the functions that show a warning, but not its class."""
    kind: Any = warnings.WarningMessage
    make = kind.__init__
    seen: set[str] = set()

    @as_importlib
    def noting_make(self: Any, *arguments: Any, **options: Any) -> None:
        make(self, *arguments, **options)
        name = getattr(self.category, "__name__", "Warning")
        text = f"{name}: {' '.join(str(self.message).split())}"[:LONGEST_WARNING]
        gist = text.translate(NO_DIGITS)
        if gist not in seen and len(seen) < MOST_WARNINGS:
            seen.add(gist)
            note(warning=text)

    kind.__init__ = noting_make
