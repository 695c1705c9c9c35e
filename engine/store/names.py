"""Choose the name under which a script is stored, so that it takes over no other script's row.

A name belongs to one origin: a file of this machine, or a file that somebody uploads. An edit of
that file is a new revision. Another script of that name gets a tag, as in `repro@3fa2c1`.
"""

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from torchbisect.engine.store.repros import ReproRecord, Repros
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.repro.repro import Repro

_FILE, _UPLOAD = "file://", "upload:"


def file_origin(path: Path) -> str:
    return path.resolve().as_uri()


def upload_origin(key: str) -> str:
    return _UPLOAD + key


def named(repros: Repros, repro: Repro, origin: str, in_corpus: str | None) -> Repro:
    """Return the repro as it is to be stored.

    `in_corpus` is the revision that the corpus has under its name, and None if it has none.
    """
    known = repros.record(repro.name)
    if known and known.added:
        in_corpus = known.added
    if in_corpus == repro.revision:
        return repro
    candidates = [known] if in_corpus is None else []
    candidates += map(repros.record, repros.namesakes_of(repro.name))
    records = [each for each in candidates if each]
    for record in records:
        if record.origin == origin:
            return replace(repro, name=record.name)
    for record in records:
        if record.revisions[0].id == repro.revision:  # a copy, or a file that has moved
            return replace(
                repro, name=record.name, origin=origin if _is_free(record, origin) else ""
            )
    if in_corpus is None and (known is None or (not known.origin and _is_free(known, origin))):
        return replace(repro, origin=origin)
    return replace(repro, name=f"{repro.name}@{content_hash(origin)[:6]}", origin=origin)


def name_of_file(repros: Repros, path: Path) -> str | None:
    """Return the name under which a file of this machine is stored, if it has one of its own."""
    records = map(repros.record, [*repros.namesakes_of(path.stem), path.stem])
    return next((each.name for each in records if each and each.origin == file_origin(path)), None)


def _is_free(record: ReproRecord, origin: str) -> bool:
    """Whether a file of this machine may have the row, since no other is known to have it."""
    if not origin.startswith(_FILE):
        return False
    if record.origin is None:
        return not record.revisions[0].submitted
    former = unquote(record.origin.removeprefix(_FILE), errors="surrogateescape")
    return record.origin.startswith(_FILE) and not os.path.lexists(former)
