"""The repros that the service knows by name: the corpus folder's, and the stored ones."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from runners.corpus import find_repros
from runners.errors import BadInputError
from runners.repro import Repro
from runners.settings import Settings
from service.jobs.policy import require_acceptable
from service.refusals import ConflictError, NotFoundError
from service.store.repros import ReproRecord
from service.store.store import Store


class Shelf:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._repros = store.repros

    def record(self, name: str) -> ReproRecord:
        if found := self._repros.record(name):
            return found
        raise NotFoundError(f"no repro named {name} is stored", "name")

    def add(self, repro: Repro, *, replacing: bool) -> bool:
        """Gives whether its name is new. Earlier revisions are kept."""
        require_acceptable(repro, self._settings, "source")
        known = self._repros.record(repro.name)
        is_taken = known and known.added and not known.archived
        if known and is_taken and not replacing and known.revisions[0].id != repro.revision:
            raise ConflictError(f"another repro is named {repro.name}: PUT replaces it", "name")
        self._repros.keep(repro, submitted=True, added=True)
        return not is_taken

    def choose(self, names: Sequence[str], field: str) -> list[Repro]:
        """With no names, the service's corpus. A submitted one has `needs_container` set."""
        folder = {repro.name: repro for repro in self._folder()}
        if not names:
            archived = self._repros.names(archived=True)
            names = sorted({*folder, *self._repros.added_names()}.difference(archived))
        return [self._one(name, folder, field) for name in dict.fromkeys(names)]

    def _one(self, name: str, folder: dict[str, Repro], field: str) -> Repro:
        known = self._repros.record(name)
        if known and known.archived:
            raise BadInputError(f"{name} is archived: add it again to run it", field)
        if name in folder and not (known and known.added):
            self._repros.keep(folder[name])
            return folder[name]
        if not known:
            close = difflib.get_close_matches(name, [*folder, *self._repros.names()], n=1)
            hint = "".join(f". Did you mean {each}?" for each in close)
            raise BadInputError(f"no repro is named {name}{hint}", field)
        current = known.revisions[0]
        repro = self._repros.load(name, current.id)
        if current.submitted:
            require_acceptable(repro, self._settings, field)
        return replace(repro, needs_container=current.submitted)

    def _folder(self) -> list[Repro]:
        corpus = self._settings.corpus
        is_empty = corpus and corpus.is_dir() and not any(corpus.glob("[!_.]*.py"))
        return [] if is_empty else find_repros([], corpus)
