"""HTTP for indexes and wheels, with logins, retries, and tracking of hosts that are down."""

import hashlib
import io
import os
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests

from torchbisect.runners.builds import replies
from torchbisect.runners.builds.backoff import Backoff, NoConnectionError, RequestError
from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.index_settings import IndexSettings, local_path, without_password
from torchbisect.runners.common.errors import SetupError, UnreachableError, root_cause_text
from torchbisect.runners.common.limits import INDEX_PAGE
from torchbisect.runners.common.progress import Progress

CONNECT_SECONDS, PING_SECONDS = 5, 4
Value = TypeVar("Value")


class Web(requests.Session):
    """A session that raises UnreachableError whenever a request gets no usable answer."""

    def __init__(self, indexes: IndexSettings, progress: Progress, seconds: float) -> None:
        """A host that sends nothing for `seconds` counts as not answering."""
        super().__init__()
        # PyTorch's file host refuses Python's default User-Agent as if the file did not exist.
        self.headers["User-Agent"] = f"torchbisect/{version('torchbisect')}"
        self.seconds = seconds
        self.outages: dict[str, str] = {}  # the first thing that went wrong with each host
        self._indexes = indexes
        self._progress = progress
        self._backoffs: dict[str, Backoff] = {}
        self._logins = {
            host_of(url): (unquote(parts.username or ""), unquote(parts.password or ""))
            for url in (*indexes.indexes, *indexes.find_links)
            if "@" in (parts := urlsplit(url)).netloc
        }

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        """The body is read here, even with `stream`, so that one that is cut off is asked again."""

        def read(response: requests.Response) -> requests.Response:
            ignores_range = "Range" in response.request.headers and response.status_code == 200
            body = bytearray()
            for chunk in () if ignores_range else replies.chunks(url, response, self.seconds):
                body += chunk
                if len(body) > INDEX_PAGE.most:
                    raise UnreachableError(INDEX_PAGE.refusal(replies.shown(url)))
            if response.status_code == 200:
                replies.require_whole_page(url, response, bytes(body))
            response.raw = io.BytesIO(body)
            return response

        return self._fetch(method, url, read, *args, **options)

    def ping(self, url: str) -> None:
        """Check that the host answers at all, with a short timeout and no retry."""
        try:
            requests.head(
                url, headers=self.headers, timeout=PING_SECONDS, verify=self._verification(url)
            )
        except requests.RequestException as error:
            problem = f"cannot reach {host_of(url)}: {root_cause_text(error)}"
            self.backoff(url).record_failure(url, NoConnectionError(problem))
            raise self.outage(url, problem) from None
        self.backoff(url).record_answer()

    def download(self, file: File, destination: IO[bytes]) -> None:
        """Write the file to an open, seekable destination, and check it against its hash."""
        if path := local_path(file.url):
            with path.open("rb") as source:
                shutil.copyfileobj(source, destination)
            return

        def read(response: requests.Response) -> str:
            if not response.ok:
                raise UnreachableError(replies.status_text(file.url, response))
            destination.seek(0)
            destination.truncate()
            digest = hashlib.sha256()
            for chunk in replies.chunks(file.url, response, self.seconds):
                self._progress.stop_if_cancelled()
                if not destination.tell():
                    _require_no_page(file.url, chunk)
                digest.update(chunk)
                destination.write(chunk)
            return digest.hexdigest()

        digest = self._fetch("GET", file.url, read)
        if file.sha256 and digest != file.sha256:
            raise SetupError(
                f"{file.filename} does not match the hash that its index gives. Try again."
            )

    def is_served(self, url: str) -> bool:
        """Ask for the start of a page or a file. Returns False if the host has no such thing."""

        def read(response: requests.Response) -> bool:
            if response.status_code == 403:
                raise UnreachableError(replies.status_text(url, response))
            start = next(replies.chunks(url, response, self.seconds), b"")
            if response.ok and urlsplit(url).path.endswith((".whl", ".metadata")):
                _require_no_page(url, start)
            return response.ok

        return self._fetch("GET", url, read)

    def outage(self, url: str, problem: object) -> UnreachableError:
        """Record that a host has failed, and return the error to raise."""
        self.outages.setdefault(host_of(url), str(problem))
        return UnreachableError(str(problem))

    def skipped_host(self, urls: Iterable[str]) -> UnreachableError | None:
        """The error to raise, if no request should be sent now to the host of one of these URLs."""
        failures = ((url, self.backoff(url).skipped_for) for url in urls)
        return next((self.outage(url, failure) for url, failure in failures if failure), None)

    def backoff(self, url: str) -> Backoff:
        return self._backoffs.setdefault(host_of(url), Backoff(self._progress))

    def _fetch(
        self,
        method: str,
        url: str,
        read: Callable[[requests.Response], Value],
        *args: Any,
        **options: Any,
    ) -> Value:
        url = without_password(url)
        defaults: dict[str, Any] = {
            "timeout": (CONNECT_SECONDS, self.seconds),
            "auth": self._logins.get(host_of(url)),
            "verify": self._verification(url),
        }
        options = defaults | options
        options["stream"] = True
        send = partial(super().request, method, url, *args, **options)

        def once() -> Value:
            with replies.explaining_http_errors(url, self.seconds):
                response = send()
                connection = response.raw
                try:
                    replies.require_answer(url, response)
                    return read(response)
                finally:
                    connection.close()
                    connection.release_conn()

        try:
            with self._progress.if_slow(f"Waiting for {host_of(url)} to answer."):
                return self.backoff(url).send(url, once)
        except (RequestError, UnreachableError) as error:
            raise self.outage(url, error) from None

    def _verification(self, url: str) -> bool | str | None:
        if {host_of(url), urlsplit(url).hostname} & set(self._indexes.insecure_hosts):
            return False
        return self._indexes.certificate or os.environ.get("SSL_CERT_FILE") or None


def _require_no_page(url: str, start: bytes) -> None:
    """No archive and no metadata file begins with a tag."""
    if start.lstrip().startswith(b"<"):
        raise replies.wrong_page(url, start, "the file")


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
