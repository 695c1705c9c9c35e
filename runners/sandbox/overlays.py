"""Choose the folders that get an overlay, in which a run's writes land and are then dropped."""

import os
import re
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

_NEVER = tuple(map(Path, ("/proc", "/sys", "/dev", "/run")))


class Overlays:
    """The overlays that the runs of one command have turned out to need."""

    def __init__(self) -> None:
        # For each folder, the files in it that an overlay cannot copy when they are written.
        self._learned: dict[Path, frozenset[Path]] = {}
        self._lock = threading.Lock()
        self.version = 0  # it grows with each change

    def chosen(self, likely_written: Sequence[Path]) -> dict[Path, frozenset[Path]]:
        mounts = _mount_points() if likely_written else set()
        tops = (_top_for(folder.resolve(), mounts) for folder in likely_written)
        with self._lock:
            return {top: frozenset[Path]() for top in tops if top} | self._learned

    def learn(self, refused: Iterable[Path]) -> None:
        """Add the overlays with which these writes would succeed."""
        mounts = _mount_points()
        for path in refused:
            if top := _top_for(path.parent, mounts):
                is_foreign = os.path.lexists(path) and not _is_ours(path)
                copies = frozenset([path.relative_to(top)] if is_foreign else [])
                with self._lock:
                    if top not in self._learned or not copies <= self._learned[top]:
                        self._learned[top] = copies | self._learned.get(top, frozenset())
                        self.version += 1


def _top_for(folder: Path, mounts: set[Path]) -> Path | None:
    """Return the highest folder whose overlay lets a run write in this one.

    An overlay cannot hold a mount, nor copy a folder of another owner or group.
    """
    has_mount_below = {parent for mount in mounts for parent in mount.parents}
    while not os.path.isdir(folder):  # noqa: PTH112 - it never raises
        folder = folder.parent
    if folder in has_mount_below or any(map(folder.is_relative_to, _NEVER)):
        return None
    while _is_ours(folder) and folder.parent not in has_mount_below and folder not in mounts:
        folder = folder.parent
    return folder


def _is_ours(path: Path) -> bool:
    status = path.lstat()
    return (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())


def _mount_points() -> set[Path]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escaped = (line.split()[4] for line in lines)
    names = (re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), each) for each in escaped)
    return {Path(os.fsdecode(name)) for name in names}
