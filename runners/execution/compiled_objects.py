"""Runs at the same time each have a folder of compiled objects. A run starts with those of all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_MANIFEST = "whole.list"  # the probe deletes each file that it does not list: see probe/objects.py
_SUFFIXES = (".so", ".gch", ".pch", ".loaded")  # Triton's other files hold the path of their folder


def copy_from_siblings(folder: Path) -> None:
    """The precompiled header and the probes of the CPU alone take Inductor about 40 s.

    No run may be using `folder`. It must not be a stranger's, who could list any file.
    """
    copied = []
    for sibling in folder.parent.glob("[0-9]*"):
        for source in _listed_in(sibling):
            with suppress(OSError, ValueError):  # its own run may have removed it meanwhile
                target = folder / source.relative_to(sibling)
                if _copy(source, target, folder):
                    copied.append(target)
    if copied:
        names = b"\0".join(map(os.fsencode, [*_listed_in(folder), *copied]))
        (folder / _MANIFEST).unlink(missing_ok=True)
        (folder / _MANIFEST).write_bytes(names)


def _listed_in(folder: Path) -> list[Path]:
    manifest, names = folder / _MANIFEST, list[bytes]()
    with suppress(OSError):  # each run deletes it, and writes it again
        names = manifest.read_bytes().split(b"\0") if manifest.is_file() else []
    return [Path(os.fsdecode(name)) for name in names if name]


def _copy(source: Path, target: Path, folder: Path) -> bool:
    if source.suffix not in _SUFFIXES or os.path.lexists(target):
        return False
    if not target.resolve().is_relative_to(folder.resolve()):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return True
