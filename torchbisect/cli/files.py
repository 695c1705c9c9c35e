"""The files that `matrix` writes beside its grid."""

import os
from pathlib import Path

from runners.errors import BadInputError
from runners.settings import load_settings
from service.grid import Grid
from service.store.store import Store


def require_writable(path: Path, flag: str) -> None:
    """Before the runs, and not after them. Missing folders will be made."""
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if path.is_dir():
        raise BadInputError(f"{flag}: {path} is a folder")
    if nearest != path and not nearest.is_dir():
        raise BadInputError(f"{flag}: {nearest} is no folder")
    if not os.access(nearest, os.W_OK):
        raise BadInputError(f"{flag}: {nearest} may not be written to")


def write_html(path: Path, grid: Grid) -> None:
    from service.dashboard.export import grid_as_html  # Jinja would slow every command's start

    with Store(load_settings()) as store:
        _write(path, grid_as_html(store, grid))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
