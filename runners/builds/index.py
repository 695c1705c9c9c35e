"""The files that indexes list for a package."""

import threading
from pathlib import Path

import requests

from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.index_pages import ACCEPT, ForbiddenError, read_page
from torchbisect.runners.builds.index_settings import IndexSettings, without_password
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import UnreachableError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.json_files import JsonFiles
from torchbisect.runners.common.progress import Progress


class PackageIndex:
    """The user's indexes and find-links pages, read as one."""

    def __init__(self, settings: IndexSettings, web: Web, cache: Path, progress: Progress) -> None:
        self.settings = settings
        self._web = web
        self._progress = progress
        self._last_seen = JsonFiles(cache / "listings", list[File])
        self._listed: dict[str, list[File]] = {}
        self._link_pages: dict[str, requests.Response] = {}
        self._fetching_links = threading.Lock()
        self.is_down = False
        self.refusals: dict[str, str] = {}  # by package: a 403 that may have hidden some files

    @property
    def locations(self) -> list[str]:
        return [
            without_password(url) for url in (*self.settings.indexes, *self.settings.find_links)
        ]

    def files(self, package: str) -> list[File]:
        """List a package's files, yanked ones too. If an index is down, use the stored list."""
        if package not in self._listed:
            try:
                self.read_again(package)
            except UnreachableError as error:
                if not (last_seen := self._last_seen.get(self._key(package))):
                    raise
                self._progress.notice(f"{error}. Using the stored list of versions.")
                self._listed[package], self.is_down = last_seen, True
        return self._listed[package]

    def read_again(self, package: str) -> list[File]:
        """List a package's files as the indexes have them now, or raise UnreachableError."""
        files: list[File] = []
        refusals: list[ForbiddenError] = []

        def read(url: str, *, is_project_page: bool) -> list[File]:
            try:
                fetch = None if is_project_page else self._link_page
                return read_page(
                    self._web, url, package, is_project_page=is_project_page, fetch=fetch
                )
            except ForbiddenError as error:
                refusals.append(error)
                return []

        for index in self.settings.indexes:
            files += read(f"{index.rstrip('/')}/{package}/", is_project_page=True)
            if files and not self.settings.merge:
                break
        for page in self.settings.find_links:
            files += read(page, is_project_page=False)
        self._weigh(package, files, refusals)
        self._listed[package] = self._last_seen.put(self._key(package), files)
        return files

    def forget_link_pages(self) -> None:
        """A find-links page serves all packages, so it is fetched once until this is called."""
        self._link_pages = {}

    def _link_page(self, url: str) -> requests.Response:
        with self._fetching_links:
            if not (response := self._link_pages.get(url)):  # a reply with an error is false
                response = self._link_pages[url] = self._web.get(url, headers=ACCEPT)
            return response

    def _weigh(self, package: str, files: list[File], refusals: list[ForbiddenError]) -> None:
        """Decide whether a 403 is an outage, or only means that an index lacks the package."""
        self.refusals.pop(package, None)
        if not refusals:
            return
        error = min(refusals, key=lambda error: error.may_be_missing)
        must_exist = package == "torch" or self._last_seen.get(self._key(package))
        if not files and (must_exist or not error.may_be_missing):
            raise self._web.outage(error.url, error)
        if not (files and error.may_be_missing):
            self.refusals[package] = str(error)
        if not error.may_be_missing:
            self._web.outage(error.url, error)
            self._progress.notice(f"{error}. Using the other indexes.")

    def _key(self, package: str) -> str:
        return content_hash(self.locations, package)
