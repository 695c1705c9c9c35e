"""Temporary folders and files that a later process can remove if their owner was killed.

The owner holds a lock on each, and the kernel drops that lock when the owner dies.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchbisect.runners.common.file_locks import try_lock

OTHER_TEMPORARY_FOLDERS = (Path("/tmp"), Path("/var/tmp"))  # for where TMPDIR does not suit
_PREFIX = "torchbisect-scratch-"
_DRAFT = ".draft"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder in `parent`, or else in the system's temporary folder."""
    while True:  # another process may remove the new folder before it is locked
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with try_lock(folder) as is_ours:
            if is_ours:
                try:
                    yield folder.resolve()
                finally:
                    remove_tree(folder)
                return


def remove_tree(folder: Path) -> None:
    """Remove a folder that a run has written to. It follows no link."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder) and not folder.is_symlink():  # it is very deep, or partly read-only
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder.absolute()], capture_output=True, check=False)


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
    """With no `parent`, it looks in all of the system's temporary folders."""
    parents = {parent} if parent else {Path(tempfile.gettempdir()), *OTHER_TEMPORARY_FOLDERS}
    for folder in (found for each in parents for found in each.glob(f"{_PREFIX}{'?' * 8}")):
        with suppress(OSError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            with try_lock(folder) as is_abandoned:
                if is_abandoned:
                    remove_tree(folder)


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"tmp{'?' * 8}{_DRAFT}"):
        with suppress(OSError), try_lock(draft) as is_abandoned:
            if is_abandoned:
                draft.unlink()
