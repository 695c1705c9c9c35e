"""Load repros from the paths and names that a user gives."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.package_data import shipped_folder
from torchbisect.runners.repro.repro import Repro, load_repro


def find_repros(wanted: Sequence[str | os.PathLike[str]], corpus: Path | None) -> list[Repro]:
    """Load each file, folder or name in the corpus. With none, load the whole corpus."""
    corpus = corpus or shipped_folder("repros")
    found: dict[str, tuple[Path, Repro]] = {}
    for item in wanted or [corpus]:
        path = _locate(os.fspath(item), corpus)
        for repro in _load_folder(path) if path.is_dir() else [load_repro(path)]:
            origin = repro.path or path
            other, _ = found.setdefault(repro.name, (origin, repro))
            if not other.samefile(origin):
                raise BadInputError(f"{other} and {origin} are both named {repro.name}: rename one")
    return [repro for _, repro in found.values()]


def revision_in_corpus(name: str, corpus: Path | None) -> str | None:
    """Return None if the corpus has no script of this name, and "" if that one is broken."""
    path = (corpus or shipped_folder("repros")) / f"{name}.py"
    if not os.path.lexists(path):
        return None
    try:
        return load_repro(path).revision
    except BadInputError:
        return ""


def _locate(item: str, corpus: Path) -> Path:
    if item and Path(item).exists():
        return Path(item)
    names = {path.stem: path for path in corpus.glob("*.py")}
    if (name := item.removesuffix(".py")) in names:
        return names[name]
    close = difflib.get_close_matches(Path(item).stem, names, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    if re.fullmatch(r"v?\d+\.[\d.x]+", item):
        hint = " If it is one of several versions, put quotes around them all, or use commas."
    raise BadInputError(f"no such file, folder or repro in the corpus: {item}.{hint}".rstrip("."))


def read_folder(folder: Path) -> dict[str, Repro | BadInputError]:
    """Load a folder's scripts, except private ones and those that other scripts use as helpers."""
    loaded: dict[str, Repro | BadInputError] = {}
    for path in sorted(folder.glob("[!_.]*.py")):
        try:
            loaded[path.name] = load_repro(path)
        except BadInputError as error:  # ignored if the file turns out to be a helper
            loaded[path.name] = error
    helpers = {
        helper
        for name, repro in loaded.items()
        if isinstance(repro, Repro)
        for helper in repro.files
        if helper != name
    }
    return {Path(name).stem: repro for name, repro in loaded.items() if name not in helpers}


def _load_folder(folder: Path) -> list[Repro]:
    repros = []
    for repro in read_folder(folder).values():
        if isinstance(repro, BadInputError):
            raise repro
        repros.append(repro)
    if not repros:
        raise BadInputError(f"{folder} contains no repro (*.py)")
    return repros
