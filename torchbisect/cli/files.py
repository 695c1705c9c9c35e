"""The files that `matrix` writes beside its grid."""

import os
from pathlib import Path

from torchbisect.engine.answers.ci import as_junit, as_markdown
from torchbisect.engine.matrix.grid import Grid, with_logs
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.settings import load_settings

# How the files that we write begin. A job of CI has a new home folder, so nothing else can tell.
_MARKS = {"--junit": b'<testsuites name="torchbisect"', "--html": "· torchbisect</title>".encode()}
_MARKED_BYTES = 1000
_TEXT_SUFFIXES = ("", ".md", ".markdown", ".txt", ".log")


class Files:
    def __init__(self, junit: Path | None, summary: Path | None, html: Path | None) -> None:
        given = {"--junit": junit, "--summary": summary, "--html": html}
        self._outputs = {flag: path for flag, path in given.items() if path}
        self.paths = list(self._outputs.values())
        for flag, path in self._outputs.items():
            _require_writable(path, flag)
            _require_ours(path, flag)

    def write(self, grid: Grid) -> None:
        """Write the files. The summary is appended, since GitHub's file may already have text."""
        if not self._outputs:
            return
        with Store(load_settings()) as store:
            grid = with_logs(store, grid)
            texts = {flag: _render(flag, store, grid) for flag in self._outputs}
        for flag, path in self._outputs.items():
            _require_ours(path, flag)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a" if flag == "--summary" else "w", encoding="utf-8") as file:
                file.write(texts[flag])


def _render(flag: str, store: Store, grid: Grid) -> str:
    if flag == "--summary":
        return as_markdown(grid)
    if flag == "--junit":
        return as_junit(grid)
    from torchbisect.service.dashboard.export import (
        grid_as_html,  # Jinja would slow every command's start
    )

    return grid_as_html(store, grid)


def _require_writable(path: Path, flag: str) -> None:
    """Reject an unwritable path before any run starts. Missing folders are created later."""
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if path.is_dir():
        raise BadInputError(f"{flag}: {path} is a folder")
    if nearest != path and not nearest.is_dir():
        raise BadInputError(f"{flag}: {nearest} is not a folder. Choose another path.")
    if not os.access(nearest, os.W_OK):
        raise BadInputError(f"{flag}: {nearest} is not writable. Choose another path.")


def _require_ours(path: Path, flag: str) -> None:
    """Refuse to replace a file that we did not write, or to add Markdown to one of another kind."""
    if not path.is_file() or path.stat().st_size == 0:
        return
    if flag == "--summary":
        if path.suffix not in _TEXT_SUFFIXES:
            raise BadInputError(f"{flag}: {path} is there already, and is no Markdown file")
        return
    with path.open("rb") as file:
        if _MARKS[flag] not in file.read(_MARKED_BYTES):
            raise BadInputError(
                f"{flag}: {path} is there already, and {flag} did not write it. Name another file."
            )
