"""The files that indexes list for a package."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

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

from runners.builds.build import File
from runners.builds.index_settings import IndexSettings, local_path, without_password
from runners.builds.web import Web
from runners.common.errors import UnreachableError
from runners.common.hashing import content_hash
from runners.common.json_files import JsonFiles
from runners.common.progress import Progress


class PackageIndex:
    """The user's indexes and find-links pages, read as one."""

    def __init__(self, settings: IndexSettings, web: Web, cache: Path, progress: Progress) -> None:
        self.settings = settings
        self._web = web
        self._progress = progress
        self._last_seen = JsonFiles(cache / "listings", list[File])
        self._listed: dict[str, list[File]] = {}
        self.is_down = False

    @property
    def locations(self) -> list[str]:
        return [
            without_password(url) for url in (*self.settings.indexes, *self.settings.find_links)
        ]

    def files(self, package: str) -> list[File]:
        """List a package's files, yanked ones too. If an index is down, use the stored list."""
        if package not in self._listed:
            key = content_hash(self.locations, package)
            try:
                self._listed[package] = self._last_seen.put(key, self._read(package))
            except UnreachableError as error:
                if not (last_seen := self._last_seen.get(key)):
                    raise
                self._progress.notice(f"{error}. Using the stored list of versions.")
                self._listed[package], self.is_down = last_seen, True
        return self._listed[package]

    def _read(self, package: str) -> list[File]:
        files: list[File] = []
        for index in self.settings.indexes:
            files += read_page(self._web, f"{index.rstrip('/')}/{package}/", package)
            if files and not self.settings.merge:
                break
        for page in self.settings.find_links:
            files += read_page(self._web, page, package)
        return files


def read_page(web: Web, url: str, package: str) -> list[File]:
    """Return the package's files on one page, or in one local folder.

    A missing page lists nothing.
    """
    if path := local_path(url):
        return _read_local(path, package)
    response = web.get(url, headers={"Accept": ACCEPT_JSON_PREFERRED})
    if not response.ok:  # an index on S3 answers 403 for a missing page
        return []
    try:
        if "json" in response.headers.get("Content-Type", ""):
            return _as_files(ProjectPage.from_response(response, package).packages, package)
        return _read_html(response.content, response.url, package)
    except (ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
        raise UnreachableError(f"{response.url} is not a valid index page: {error}") from None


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
