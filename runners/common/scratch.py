"""Temporary folders and files that a later process can remove if their owner was killed.

The owner holds a lock on each, and the kernel drops that lock when the owner dies.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from runners.common.file_locks import try_lock

_PREFIX = "torchbisect-scratch-"
_DRAFT = ".draft"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder in `parent`, or else in the system's temporary folder."""
    while True:  # another process may remove the new folder before it is locked
        with ExitStack() as held:
            folder = tempfile.TemporaryDirectory(
                prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True
            )
            is_ours = held.enter_context(try_lock(Path(folder.name)))
            held.enter_context(folder)
            if is_ours:
                yield Path(folder.name).resolve()
                return


@contextmanager
def draft_file(folder: Path) -> Iterator[Path]:
    """Yield an empty file, which is removed afterwards unless the block has renamed it."""
    while True:
        descriptor, name = tempfile.mkstemp(dir=folder, suffix=_DRAFT)
        os.close(descriptor)
        with try_lock(Path(name)) as is_ours:
            try:
                if is_ours:
                    yield Path(name)
                    return
            finally:
                Path(name).unlink(missing_ok=True)


def remove_abandoned_folders(parent: Path | None = None) -> None:
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{_PREFIX}{'?' * 8}"):
        with suppress(OSError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            with try_lock(folder) as is_abandoned:
                if is_abandoned:
                    folder.chmod(0o700)
                    # The cleanup of a temporary folder also removes what a repro made read-only.
                    with scratch_folder(folder.parent) as new:
                        folder.rename(new / "abandoned")


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"tmp*{_DRAFT}"):
        with suppress(OSError), try_lock(draft) as is_abandoned:
            if is_abandoned:
                draft.unlink()
