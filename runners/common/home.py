"""The home folder, which holds users' sources and logs, and so is for their eyes only."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from torchbisect.runners.common.settings import Settings

HOME_FOLDERS = ("nightlies", "outputs", "shrinks", "workers")
_DATABASE = ("torchbisect.db", "torchbisect.db-wal", "torchbisect.db-shm")
_OURS = (*_DATABASE, "token", "token.lock", "migrate.lock", "stopped", *HOME_FOLDERS)


def private_home(settings: Settings) -> Path:
    """Make the folder, or close it to others. If it has other uses, only our part is closed."""
    home = settings.home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if {path.name for path in home.iterdir()} <= {*_OURS}:
        make_private(home)
    else:
        for name in HOME_FOLDERS:
            (home / name).mkdir(mode=0o700, exist_ok=True)
    for name in _OURS:
        make_private(home / name)
    return home


def make_private(path: Path) -> None:
    with suppress(FileNotFoundError):
        status = path.stat()
        if status.st_uid == os.geteuid() and status.st_mode & 0o077:
            path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)
