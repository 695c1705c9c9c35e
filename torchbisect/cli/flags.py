"""Flags that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _run_option(name: str, text: str, metavar: str | None = None) -> Any:
    return Option(name, help=text, metavar=metavar, show_default=False)


Torch = Annotated[
    str | None,
    _run_option(
        "--torch", "Comma-separated: 2.7.1, 2.7, 2.6..2.9, latest, nightly, rc, all.", "VERSIONS"
    ),
]
With = Annotated[
    list[str] | None,
    _run_option(
        "--with",
        "Replace or add a dependency. One package named twice makes an axis.",
        "REQUIREMENT",
    ),
]
Runner = Annotated[str | None, _run_option("--runner", "What runs the repros.", "auto|venv|docker")]
Device = Annotated[
    str, _run_option("--device", "auto takes a GPU if there is one.", "auto|cpu|cuda")
]
Python = Annotated[
    str | None,
    _run_option("--python", "Default: one that has wheels for all that is asked.", "X.Y"),
]
Timeout = Annotated[
    float | None, _run_option("--timeout", "For each run, in place of the header's.", "SECONDS")
]
Env = Annotated[
    list[str] | None, _run_option("--env", "Set a variable, or pass yours on.", "NAME[=VALUE]")
]
Build = Annotated[bool, _run_option("--build", "Compile what has no wheel.")]
Fresh = Annotated[bool, _run_option("--fresh", "Ignore stored results.")]
Refresh = Annotated[bool, _run_option("--refresh", "Resolve dependencies again.")]
Cold = Annotated[bool, _run_option("--cold", "Start a new interpreter for each run.")]
ExcludeNewer = Annotated[
    str | None, _run_option("--exclude-newer", "Resolve dependencies as of this day.", "DATE")
]
Markdown = Annotated[
    bool, _run_option("--markdown", "Print a bisection as Markdown, to paste into an issue.")
]
Server = Annotated[
    str | None,
    _run_option(
        "--server", "A service: a matrix is uploaded to it, a bisection runs on it.", "URL"
    ),
]
Json = Annotated[bool, _run_option("--json", "Print one JSON object.")]
Project = Annotated[
    str | None,
    _run_option("--project", "Install this project, and run the command after -- in it.", "DIR"),
]
Test = Annotated[
    str | None, _run_option("--test", "Run only this test of the project's pytest command.", "ID")
]
Junit = Annotated[Path | None, _run_option("--junit", "Write the grid as JUnit XML.", "FILE")]
Summary = Annotated[
    Path | None, _run_option("--summary", "Add the grid as Markdown to this file.", "FILE")
]
Html = Annotated[
    Path | None, _run_option("--html", "Write the grid and its logs as one page.", "FILE")
]
