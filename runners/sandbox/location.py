"""Choose where a run's own folders go, so that the user's TMPDIR cannot change its outcome."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchbisect.runners.common.scratch import OTHER_TEMPORARY_FOLDERS, scratch_folder

# A socket's path has 107 bytes, and `multiprocessing` adds 32 to TMPDIR. Other libraries add more.
_LONGEST_TMPDIR = 48
# pytest looks for these in every folder above a project.
_PYTEST_FILES = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg", "setup.py", "conftest.py"),
)


def parent_for_runs(cache: Path, *, is_seen: bool) -> Path:
    """`is_seen` says whether a run sees its folders at their real path."""
    folders = [Path(tempfile.gettempdir()), *OTHER_TEMPORARY_FOLDERS, cache]
    usable = [folder.resolve() for folder in folders if _can_hold_programs(folder)]
    for folder in usable:
        if not (is_seen and _is_below_a_project(folder)):
            return folder
    return usable[0] if usable else folders[0]


@contextmanager
def short_path_to(folder: str) -> Iterator[str]:
    """Yield the path itself, or a link to it if it is too long for a socket in it."""
    if len(os.fsencode(folder)) > _LONGEST_TMPDIR:
        for parent in OTHER_TEMPORARY_FOLDERS:
            if os.access(parent, os.W_OK):
                with scratch_folder(parent) as short:
                    (short / "tmp").symlink_to(folder)
                    yield str(short / "tmp")
                    return
    yield folder


def _can_hold_programs(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _is_below_a_project(folder: Path) -> bool:
    above = (folder, *folder.parents)
    return any(os.access(each / name, os.F_OK) for each in above for name in _PYTEST_FILES)
