"""The cache's small files: resolutions, metadata and saved replies. Each can be made again.

These files are not entries of the cache. Every build adds some, so they need a limit of their own.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from torchbisect.runners.common.cache_folder import KEY

_FILES = (
    *(f"{folder}/{KEY}.json" for folder in ("resolutions", "wheel-facts", "warm")),
    f"github/{KEY}*",
    f"hybrids/{KEY}-*/*.json",
)
_FILES_OF_UV = ("simple-v*/**/*.rkyv", "interpreter-v*/*/*.msgpack")
_OF_ONE_URL = "wheels-v*/url/*/"


def trim_records(cache: Path, uv_folder: Path, most_bytes: int) -> None:
    """Remove the oldest records until the rest fit. uv must not be running."""
    records = []
    for path, parts in _records(cache, uv_folder):
        with suppress(FileNotFoundError):
            states = [part.lstat() for part in parts]
            size = sum(state.st_blocks * 512 for state in states)
            records.append((max(state.st_mtime for state in states), size, path))
    for _, size, path in sorted(records, reverse=True):
        if (most_bytes := most_bytes - size) < 0:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _records(cache: Path, uv_folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each record, with the files and folders that it consists of."""
    yield from ((path, [path]) for pattern in _FILES for path in cache.glob(pattern))
    yield from ((path, [path]) for pattern in _FILES_OF_UV for path in uv_folder.glob(pattern))
    for folder in uv_folder.glob(_OF_ONE_URL):
        parts = [folder, *folder.glob("*"), *folder.glob("*/*")]
        if not any(part.is_symlink() for part in parts):  # else it leads to a wheel that is kept
            yield folder, parts
