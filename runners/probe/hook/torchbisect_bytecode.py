"""Keep the bytecode of installed modules in the cache, since a run cannot write beside them.

PYTHONPYCACHEPREFIX would ignore the bytecode that is already there, and keep that of a run's own
files, which Python could take for that of the next run's.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow the start of every run
if TYPE_CHECKING:
    from typing import Any


def keep_in(listing: str) -> None:
    """Each line has a folder of installed code, a tab, and the folder for its bytecode."""
    folders = [line.split("\t") for line in listing.split("\n")]
    loader: Any = sys.modules["_frozen_importlib_external"].SourceFileLoader
    read, write = loader.get_data, loader.set_data

    def kept_at(source: str, bytecode: str) -> str | None:
        for resolve in (str, os.path.realpath):  # a hybrid's unchanged files are links
            path = resolve(source)
            for root, folder in folders:
                if path.startswith(f"{root}/"):
                    return f"{folder}{os.path.dirname(path)}/{os.path.basename(bytecode)}"
        return None

    def get_data(self: Any, path: Any) -> Any:
        kept = str(path).endswith(".pyc") and kept_at(str(self.path), str(path))
        return read(self, kept if kept and os.access(kept, os.F_OK) else path)

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if kept := kept_at(str(self.path), path):
            write(self, kept, data, **options)

    loader.get_data, loader.set_data = get_data, set_data
    sys.dont_write_bytecode = False
