"""Candidates have no network, so they start with what the original script has downloaded."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from torchbisect.engine.trials.pair import Pair, Trial
from torchbisect.engine.trials.side import Side
from torchbisect.runners.execution.run_folders import CARRIED
from torchbisect.runners.repro.repro import Repro

_MOST_NAMED = 5


def sets_of_downloads(pair: Pair, script: Repro, folder: Path) -> Iterator[Path]:
    """Run the script on both builds, and yield folders of what it left, the smaller first.

    A candidate may load a file that the original computed and still seem right. So `~/.cache`,
    which holds little else than downloads, is tried alone first.
    """
    everything, caches = folder / "all", folder / "caches"
    everything.mkdir()
    with pair.session.progress.step(f"run {script.name} to see what it downloads"):
        for side in Side:
            (left := folder / side.name).mkdir()
            trial = Trial(script=script, measured=False, starts_with=everything, leaves_in=left)
            pair.trial(side, trial)
            _add_new_files(left, everything)
    for name in script.files_to_run:
        (everything / "work" / name).unlink(missing_ok=True)
    cache, files = everything / "home" / ".cache", _files_in(everything)
    cached = [path for path in files if path.is_relative_to(cache)]
    if cached:
        target = caches / "home" / ".cache"
        shutil.copytree(cache, target, symlinks=True, copy_function=_hard_link)
        yield caches
    if len(files) > len(cached):
        yield everything


def describe(downloads: Path) -> str:
    """Name the top folders and files, as a user knows them."""
    names = set()
    for path in _files_in(downloads):
        part, *inner = path.relative_to(downloads).parts
        depth = 2 if inner[0] == ".cache" else 1
        names.add("/".join(["~" if part == "home" else ".", *inner[:depth]]))
    return ", ".join(sorted(names)[:_MOST_NAMED])


def _add_new_files(source: Path, target: Path) -> None:
    for path in _files_in(source):
        place = target / path.relative_to(source)
        if not (place.exists() or place.is_symlink()):
            place.parent.mkdir(parents=True, exist_ok=True)
            path.rename(place)


def _files_in(folder: Path) -> list[Path]:
    found = (path for part in CARRIED for path in (folder / part).rglob("*"))
    return [p for p in found if (p.is_file() or p.is_symlink()) and "__pycache__" not in p.parts]


def _hard_link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)
