"""PyTorch's own wheel indexes: one for each channel and variant."""

import threading
from dataclasses import replace
from urllib.parse import quote, urlsplit

from torchbisect.runners.builds import replies
from torchbisect.runners.builds.build import File, Kind
from torchbisect.runners.builds.index_pages import ForbiddenError, read_page
from torchbisect.runners.builds.variants import CPU
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.cache_folder import own_cache
from torchbisect.runners.common.errors import NotApplicableError, UnreachableError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.home import private_home
from torchbisect.runners.common.json_files import JsonFiles
from torchbisect.runners.common.locks import Locks
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings

_CHANNELS = {Kind.RELEASE: "", Kind.CANDIDATE: "test/", Kind.NIGHTLY: "nightly/"}


class PyTorchIndex:
    """Lists PyTorch's wheels.

    While the index is down the lists are empty, and `problem` says why.
    """

    def __init__(self, settings: Settings, web: Web, progress: Progress) -> None:
        self.root = settings.pytorch_index_url.rstrip("/")
        self._roots = [self.root, settings.pytorch_files_url.rstrip("/")]
        self._web = web
        self.missed_pages = 0  # how often `files` had to answer without reading its page
        self._is_enabled = settings.upstream
        self._problem: str | None = None
        self._refusal: str | None = None
        self._has_answered = False
        self._listed: set[str] = set()  # the names of the files on the pages that were read
        self._was_pinged = False
        self._complete: set[str] = set()  # the pages that were read, and are not asked for again
        self._pages: dict[str, list[File]] = {}
        self._reading = threading.RLock()
        self._last_seen = JsonFiles(own_cache(settings.cache) / "listings", list[File])
        # These are kept in the home folder, because the index stops listing old nightlies.
        self._nightlies = JsonFiles(private_home(settings) / "nightlies", list[File])
        self._locks = Locks(settings.home / "nightlies", progress)

    @property
    def problem(self) -> str | None:
        return self._problem if self._is_enabled else "TORCHBISECT_UPSTREAM is off"

    @property
    def refusal(self) -> str | None:
        """The 403 of a page, as long as no page has answered. It may be an outage, or no fault."""
        return None if self._has_answered else self._refusal

    def files(self, channel: Kind, variant: str, package: str) -> list[File]:
        """List a variant's wheels. For nightlies, this includes all that were ever listed."""
        url = self._url(channel, variant, package)
        with self._reading:
            if url in self._complete:
                return self._pages[url]
            stored = self._nightlies if channel is Kind.NIGHTLY else self._last_seen
            existed = channel is not Kind.CANDIDATE and stored.path(content_hash(url)).exists()
            page = self._read(url, package, must_exist=existed)
            self._listed |= {file.filename for file in page or ()}
            self.missed_pages += page is None
            if page is None and url in self._pages:
                return self._pages[url]
            files = [file for file in page or () if file.is_wheel and belongs_to(file, variant)]
            if channel is Kind.NIGHTLY:
                self.remember(variant, package, files)
            else:
                self._pages[url] = files
                if files:
                    self._last_seen.put(content_hash(url), files)
            if page is not None:
                self._complete.add(url)
            return self._pages[url]

    def last_seen(self, channel: Kind, variant: str, package: str) -> list[File]:
        return self._last_seen.get(content_hash(self._url(channel, variant, package))) or []

    def remember(self, variant: str, package: str, nightlies: list[File]) -> None:
        url = self._url(Kind.NIGHTLY, variant, package)
        with self._locks.hold("remember"):
            before = self._nightlies.get(content_hash(url)) or []
            merged = list({file.filename: file for file in before + nightlies}.values())
            if merged != before:
                self._nightlies.put(content_hash(url), merged)
        self._pages[url] = merged

    def nightly_variants(self) -> set[str]:
        """Return the variants on the merged page of nightlies, where new variants appear first."""
        with self._reading:
            files = self._read(f"{self.root}/nightly/torch/", "torch") or []
        return {file.version.partition("+")[2] for file in files}

    def require(self, file: File) -> File:
        if located := self.locate(file):
            return located
        if self._problem or file.filename in self._listed:
            refused = f"{replies.shown(file.url)} is listed, but its host refuses it"
            raise self._web.outage(file.url, self._problem or refused)
        raise NotApplicableError(f"{file.filename} is no longer on PyTorch's file hosts")

    def locate(self, file: File) -> File | None:
        """Return the file with a URL that works: the listed one, or its path on either host."""
        path = urlsplit(file.url).path.removeprefix(urlsplit(self.root).path)
        down = None
        for url in dict.fromkeys([file.url, *(root + path for root in self._roots)]):
            try:
                response = self._web.head(url, allow_redirects=True)
                is_page = "html" in response.headers.get("Content-Type", "")
                if response.ok and (not is_page or self._web.is_served(url)):
                    return replace(file, url=url)
            except UnreachableError as error:
                down = error
        if down:  # a host did not answer, so the file may still exist
            raise down
        return None

    def direct_url(self, variant: str, filename: str) -> str:
        # The host refuses a plus sign that is not escaped.
        return f"{self.root}/nightly/{variant}/{quote(filename)}"

    def _url(self, channel: Kind, variant: str, package: str) -> str:
        return f"{self.root}/{_CHANNELS[channel]}{variant}/{package}/"

    def _read(self, url: str, package: str, *, must_exist: bool = False) -> list[File] | None:
        """Return the files on a page, or None if the index cannot be reached."""
        if not self._is_enabled:
            return None
        try:
            if not self._was_pinged:
                self._was_pinged = True
                self._web.ping(url)
            files = read_page(self._web, url, package)
        except UnreachableError as error:
            if must_exist or not (isinstance(error, ForbiddenError) and error.may_be_missing):
                self._problem = str(self._web.outage(url, error))
                return None
            self._refusal = self._refusal or str(error)
            return []
        self._problem, self._has_answered = None, True
        return files


def belongs_to(file: File, variant: str) -> bool:
    """Return whether a file belongs to a variant. Pages also list files that belong to none."""
    local = file.version.partition("+")[2]
    if local:
        return local == variant or local.startswith("git")  # triton's suffix is its commit
    # CPU wheels for macOS, older ones for aarch64, and releases of triton have no suffix.
    elsewhere = "macosx" in file.filename or "aarch64" in file.filename
    return "triton" in file.filename or (variant == CPU and elsewhere)
