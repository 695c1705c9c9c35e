"""Comparisons of absolute paths that have no links in them."""

from __future__ import annotations

from collections.abc import Iterable


def is_below(path: str, folder: str) -> bool:
    """A folder counts as below itself."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def nearest_above(path: str, folders: Iterable[str]) -> str | None:
    return max((folder for folder in folders if is_below(path, folder)), key=len, default=None)
