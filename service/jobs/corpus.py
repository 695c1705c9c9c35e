"""The repros that the service knows by name: the corpus folder's, and the stored ones."""

import difflib
import logging
from collections.abc import Sequence

from torchbisect.engine.store.repros import ReproRecord
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.package_data import shipped_folder
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.repro.corpus import read_folder, revision_in_corpus
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.repro.strangers import require_acceptable
from torchbisect.service.jobs.errors import ConflictError, NotFoundError
from torchbisect.service.jobs.projects import configured_project

_log = logging.getLogger("torchbisect")
Folder = dict[str, Repro | BadInputError]


class ServiceCorpus:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._repros = store.repros

    def store_new_files(self) -> None:
        """Store each repro of the corpus folder whose name is not known yet."""
        for name, repro in self._folder().items():
            if isinstance(repro, Repro) and not self._repros.record(name):
                self._repros.keep(repro)

    def record(self, name: str) -> ReproRecord:
        if not self._repros.record(name):
            self.store_new_files()
        if found := self._repros.record(name):
            return found
        raise NotFoundError(f"no repro named {name} is stored", "name")

    def add(self, repro: Repro, *, replacing: bool) -> bool:
        """Add a repro, and return whether its name is new. Earlier revisions are kept."""
        require_acceptable(repro, self._settings.repositories, "source")
        if repro.name in self._settings.projects:
            raise ConflictError(f"{repro.name} is a project of this service", "name")
        known = self._repros.record(repro.name)
        is_taken = known and known.added and not known.archived
        holder = None
        if not (known and known.archived):
            holder = (known and known.added) or self.revision_of(repro.name)
            holder = holder or (known.revisions[0].id if known else None)
        if not replacing and holder not in (None, repro.revision):
            raise ConflictError(f"another repro is named {repro.name}: PUT replaces it", "name")
        self._repros.keep(repro, submitted=True, added=True)
        return not is_taken

    def revision_of(self, name: str) -> str | None:
        """Return the revision of the operator's script, "" for a project, or else None."""
        if name in self._settings.projects:
            return ""
        return revision_in_corpus(name, self._settings.corpus)

    def names(self) -> list[str]:
        """Return the names of the repros in the service's corpus."""
        return self._names(self._folder())

    def choose(self, names: Sequence[str], field: str) -> list[Repro]:
        """Load the named repros, or with no names all usable ones of the corpus.

        A repro that was submitted through the API is a stranger's.
        """
        folder, chosen = self._folder(), []
        for name in dict.fromkeys(names or self._names(folder)):
            try:
                chosen.append(self._one(name, folder, field))
            except BadInputError as error:
                if names:
                    raise BadInputError(str(error), field) from None
                _log.warning("%s is left out of the corpus: %s", name, error)
        return chosen

    def read(self, name: str) -> Repro:
        """Return the revision that the grid shows, or else the folder's file. Nothing is stored."""
        if known := self._repros.record(name):
            return self._repros.load(name, known.revisions[0].id)
        if name in self._settings.projects:
            return configured_project(self._settings, name)
        repro = self._folder().get(name, NotFoundError(f"no repro is named {name}", "name"))
        if isinstance(repro, BadInputError):
            raise repro
        return repro

    def revision(self, name: str, revision: str) -> Repro:
        """Return exactly this revision, even if the name now stands for another."""
        known = self._repros.record(name)
        if not known or revision not in [each.id for each in known.revisions]:
            raise BadInputError(f"no repro named {name} has that revision", "revision")
        return self._stored(known, revision, "repro")

    def _names(self, folder: Folder) -> list[str]:
        known = {*folder, *self._settings.projects, *self._repros.added_names()}
        return sorted(known.difference(self._repros.names(archived=True)))

    def _one(self, name: str, folder: Folder, field: str) -> Repro:
        known = self._repros.record(name)
        if known and known.archived:
            raise BadInputError(f"{name} is archived: add it again to run it")
        suite, _, test = name.partition("::")
        if suite in self._settings.projects and (known or not test):
            project = configured_project(self._settings, suite).for_test(test)
            self._repros.keep_with_suite(project)
            return project
        if name in folder and not (known and known.added):
            if isinstance(repro := folder[name], BadInputError):
                raise repro
            self._repros.keep(repro)
            return repro
        if not known:
            close = difflib.get_close_matches(name, [*folder, *self._repros.names()], n=1)
            hint = "".join(f". Did you mean {each}?" for each in close)
            raise BadInputError(f"no repro is named {name}{hint}")
        return self._stored(known, known.added or known.revisions[0].id, field)

    def _stored(self, known: ReproRecord, revision: str, field: str) -> Repro:
        repro = self._repros.load(known.name, revision)
        (submitted,) = (each.submitted for each in known.revisions if each.id == revision)
        if submitted:
            require_acceptable(repro, self._settings.repositories, field)
        if revision != known.revisions[0].id:  # the grid shows the one that is about to run
            self._repros.keep(repro, submitted=submitted)
        return repro.as_strangers() if submitted else repro

    def _folder(self) -> Folder:
        return read_folder(self._settings.corpus or shipped_folder("repros"))
