"""Read one page of an index, and tell it from what a faulty index sends."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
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

from torchbisect.runners.builds import replies
from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.index_settings import local_path, without_password
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import UnreachableError

_WANTED = "a list of files"
ACCEPT = {"Accept": ACCEPT_JSON_PREFERRED}
_LISTING = re.compile(
    rb"(?i)\.(whl|tar\.gz)\b|pypi:repository-version"
    rb"|<(title|h1)>[^<]{0,80}(links for |index of /|directory listing for)"
)
_NOT_BARE = re.compile(rb"(?i)<(script|img|svg|form|iframe)\b|refresh")


class ForbiddenError(UnreachableError):
    """A page answers 403. An index on S3 does that for a missing page too."""

    def __init__(self, url: str, response: requests.Response) -> None:
        super().__init__(replies.status_text(url, response))
        self.url = url
        self.may_be_missing = replies.is_s3_denial(response)


def read_page(
    web: Web,
    url: str,
    package: str,
    *,
    is_project_page: bool = True,
    fetch: Callable[[str], requests.Response] | None = None,
) -> list[File]:
    """Return the package's files on one page, or in one local folder.

    A missing page lists nothing. A page of links that is no project's page may be blank.
    """
    if path := local_path(url):
        return _read_local(path, package)
    response = fetch(url) if fetch else web.get(url, headers=ACCEPT)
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
    return not (replies.page_text(page) or _NOT_BARE.search(page)) and (
        may_be_blank or bool(page.strip())
    )


@lru_cache(2)
def _parsed(page: bytes, url: str) -> RepositoryPage:
    """A find-links page is searched for one package after another."""
    return RepositoryPage.from_html(page, url)


def _read_html(page: bytes, url: str, package: str) -> list[File]:
    """Parse an HTML page, with the upload times that pypi-simple reads only from JSON."""
    links = []
    for link in _parsed(page, url).links:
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
