"""The files that indexes list for a package."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import requests
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import InvalidVersion
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    RepositoryPage,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from runners.builds import replies
from runners.builds.build import File
from runners.builds.index_settings import IndexSettings, local_path, without_password
from runners.builds.web import Web
from runners.common.errors import UnreachableError
from runners.common.hashing import content_hash
from runners.common.json_files import JsonFiles
from runners.common.progress import Progress

_WANTED = "a list of files"
_LISTING = re.compile(
    rb"(?i)\.(whl|tar\.gz)\b|pypi:repository-version|links for |index of /|directory listing for"
)


class PackageIndex:
    """The user's indexes and find-links pages, read as one."""

    def __init__(self, settings: IndexSettings, web: Web, cache: Path, progress: Progress) -> None:
        self.settings = settings
        self._web = web
        self._progress = progress
        self._last_seen = JsonFiles(cache / "listings", list[File])
        self._listed: dict[str, list[File]] = {}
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
                return read_page(self._web, url, package, is_project_page=is_project_page)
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

    def _weigh(self, package: str, files: list[File], refusals: list["ForbiddenError"]) -> None:
        """Decide whether a 403 is an outage, or only means that an index lacks the package."""
        self.refusals.pop(package, None)
        for error in sorted(refusals, key=lambda error: error.may_be_missing)[:1]:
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


class ForbiddenError(UnreachableError):
    """A page answers 403. An index on S3 does that for a missing page too."""

    def __init__(self, url: str, response: requests.Response) -> None:
        super().__init__(replies.status_text(url, response))
        self.url = url
        self.may_be_missing = replies.is_s3_denial(response)


def read_page(web: Web, url: str, package: str, *, is_project_page: bool = True) -> list[File]:
    """Return the package's files on one page, or in one local folder.

    A missing page lists nothing. A page of links that is no project's page may be blank.
    """
    if path := local_path(url):
        return _read_local(path, package)
    response = web.get(url, headers={"Accept": ACCEPT_JSON_PREFERRED})
    if response.status_code in (404, 410):
        return []
    if response.status_code == 403:
        raise ForbiddenError(url, response)
    if not response.ok:
        raise web.outage(url, replies.status_text(url, response))
    try:
        if "json" in response.headers.get("Content-Type", ""):
            return _as_files(ProjectPage.from_response(response, package).packages, package)
        files = _read_html(response.content, response.url, package)
    except (ValueError, RecursionError, UnsupportedContentTypeError, UnsupportedRepoVersionError):
        raise web.outage(url, replies.wrong_page(url, response.content, _WANTED)) from None
    if not (files or _is_listing(response.content, may_be_blank=not is_project_page)):
        raise web.outage(url, replies.wrong_page(url, response.content, _WANTED))
    return files


def _is_listing(page: bytes, *, may_be_blank: bool) -> bool:
    """Tell a list that has none of the wanted files from a maintenance page or a login form."""
    if _LISTING.search(page):
        return True
    is_bare_markup = bool(page.strip()) and b"<script" not in page.lower()
    return not replies.page_text(page) and (may_be_blank or is_bare_markup)


def _read_html(page: bytes, url: str, package: str) -> list[File]:
    """Parse an HTML page, with the upload times that pypi-simple reads only from JSON."""
    links = []
    for link in RepositoryPage.from_html(page, url).links:
        links.append(DistributionPackage.from_link(link, package))
        with suppress(KeyError, ValueError):
            moment = datetime.fromisoformat(str(link.attrs["data-upload-time"]))
            links[-1].upload_time = moment.replace(tzinfo=moment.tzinfo or UTC)
    return _as_files(links, package)


def _as_files(links: Iterable[DistributionPackage], package: str) -> list[File]:
    return [
        File(
            filename=link.filename,
            url=without_password(link.url),
            version=version,
            sha256=link.digests.get("sha256"),
            size=link.size,
            requires_python=link.requires_python,
            yanked=link.is_yanked,
            uploaded=link.upload_time,
        )
        for link in links
        if (version := _version_in(link.filename, package))
    ]


def _read_local(path: Path, package: str) -> list[File]:
    page = path if path.is_file() else path / "index.html"
    if page.is_file():
        return _read_html(page.read_bytes(), page.as_uri(), package)
    return [
        File(file.name, file.as_uri(), version, size=file.stat().st_size)
        for file in path.glob("*")
        if (version := _version_in(file.name, package))
    ]


def _version_in(filename: str, package: str) -> str | None:
    parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    try:
        name, version, *_ = parse(filename)
    except (InvalidWheelFilename, InvalidSdistFilename, InvalidVersion):
        return None
    return str(version) if name == canonicalize_name(package) else None
