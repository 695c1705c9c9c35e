"""Runs at the same time each have a folder of compiled objects. A run starts with those of all."""

import shutil
from contextlib import suppress
from pathlib import Path

_MANIFEST = "whole.list"  # see probe/objects.py
_SUFFIXES = (".so", ".gch", ".pch", ".loaded")  # Triton's other files hold the path of their folder


def copy_from_siblings(folder: Path) -> None:
    """The precompiled header and the probes of the CPU alone take Inductor about 40 s.

    No run may be using `folder`. It must not be a stranger's, who could list any file.
    """
    for manifest in folder.parent.glob(f"*/{_MANIFEST}"):
        if not manifest.is_file():
            continue
        for source in map(Path, manifest.read_text(errors="replace").split("\0")):
            with suppress(OSError, ValueError):  # its own run may have removed it meanwhile
                _copy(source, folder / source.relative_to(manifest.parent), folder)


def _copy(source: Path, target: Path, folder: Path) -> None:
    if source.suffix not in _SUFFIXES or target.exists():
        return
    if not target.resolve().is_relative_to(folder.resolve()):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = folder / "copy.draft"
    draft.unlink(missing_ok=True)
    shutil.copy(source, draft)
    draft.replace(target)
