"""Print text, tables and JSON safely, to a terminal or a file."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from torchbisect.runners.failures.noise import printable

_FILE_WIDTH = 200
_COMMAND = re.compile(
    r"(?:^|(?<=: )|(?<=  ))torchbisect(?= (?:add|bisect|matrix|show|shrink|triage|workaround)\b)"
)


def make_console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):  # a repro's name may not fit the terminal's encoding
        stream.reconfigure(errors="replace")
    width = None if stream.isatty() else _FILE_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def plain(text: str, style: str = "") -> Text:
    return Text().append(_COMMAND.sub(lambda _: _program(), printable(text)), style)


def _program() -> str:
    """Return how the user's shell can start us. nox and uv put us on PATH only while we run."""
    is_on_path_for_now = "NOX_CURRENT_SESSION" in os.environ or "UV" in os.environ
    if shutil.which("torchbisect") and not is_on_path_for_now:
        return "torchbisect"
    script = Path(sys.executable).with_name("torchbisect")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "torchbisect"])


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        made.add_column(plain(heading), overflow="fold")
    for row in rows:
        made.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return made


def print_parts(parts: Iterable[RenderableType], *, stderr: bool = False) -> None:
    console = make_console(stderr=stderr)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))  # links and pins stay in one piece


def print_json(value: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")
