"""The kernel's lock on a file or a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def try_lock(path: Path, *, shared: bool = False, create: bool = False) -> Iterator[bool]:
    """Yield whether the lock was taken, without waiting. Its sole holder may delete the path."""
    # On NFS, a file must be open for writing to be locked.
    file_flags = os.O_RDWR | os.O_CREAT if create else os.O_RDWR
    try:
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else file_flags, 0o666)
    except FileNotFoundError:
        if create:
            raise
        descriptor = None
    if descriptor is None:
        yield False
        return
    try:
        yield _take(descriptor, path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def _take(descriptor: int, path: Path, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        # The last holder may have deleted the path since it was opened.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False
