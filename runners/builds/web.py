"""HTTP for indexes and wheels, with logins, retries, and tracking of hosts that are down."""

import hashlib
import os
import shutil
from importlib.metadata import version
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from runners.builds.backoff import Backoff
from runners.builds.build import File
from runners.builds.index_settings import IndexSettings, local_path, without_password
from runners.common.errors import SetupError, UnreachableError, root_cause_text
from runners.common.progress import Progress

CONNECT_SECONDS, READ_SECONDS, PING_SECONDS = 5, 60, 4


class Web(requests.Session):
    """A session that raises UnreachableError whenever a request gets no usable answer."""

    def __init__(self, indexes: IndexSettings, progress: Progress) -> None:
        super().__init__()
        # PyTorch's file host refuses Python's default User-Agent as if the file did not exist.
        self.headers["User-Agent"] = f"torchbisect/{version('torchbisect')}"
        retry = Retry(
            total=4,
            connect=1,
            read=2,
            backoff_factor=0.25,
            status_forcelist=(429, 500, 502, 503, 504),
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))
        self._indexes = indexes
        self._progress = progress
        self._backoffs: dict[str, Backoff] = {}
        self._logins = {
            _host(url): (unquote(parts.username or ""), unquote(parts.password or ""))
            for url in (*indexes.indexes, *indexes.find_links)
            if "@" in (parts := urlsplit(url)).netloc
        }

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        url = without_password(url)
        backoff = self._backoff(url)
        defaults: dict[str, Any] = {
            "timeout": (CONNECT_SECONDS, READ_SECONDS),
            "auth": self._logins.get(_host(url)),
            "verify": self._verification(url),
        }
        for attempt in backoff.attempts():
            try:
                response = super().request(method, url, *args, **defaults | options)
            except requests.RequestException as error:
                backoff.record_failure(root_cause_text(error), attempt)
                continue
            backoff.record_answer()
            if _is_refusal(response):
                response.close()
                raise UnreachableError(f"{url} answers {response.status_code} {response.reason}")
            return response
        raise UnreachableError(f"cannot reach {url}: {backoff.problem}")

    def ping(self, url: str) -> bool:
        """Check that the host is reachable, with a short timeout and no retry.

        Returns False if it answers with a server error or refuses the request.
        """
        try:
            response = requests.head(
                url, headers=self.headers, timeout=PING_SECONDS, verify=self._verification(url)
            )
        except requests.RequestException as error:
            self._backoff(url).record_failure(root_cause_text(error), 0)
            raise UnreachableError(f"cannot reach {_host(url)}: {root_cause_text(error)}") from None
        self._backoff(url).record_answer()
        return not _is_refusal(response)

    def download(self, file: File, destination: IO[bytes]) -> None:
        """Write the file to an open, seekable destination, and check it against its hash."""
        if path := local_path(file.url):
            with path.open("rb") as source:
                shutil.copyfileobj(source, destination)
            return
        digest = hashlib.sha256()
        try:
            with self.get(file.url, stream=True) as response:
                response.raise_for_status()
                for chunk in response.iter_content(1 << 20):
                    digest.update(chunk)
                    destination.write(chunk)
        except requests.RequestException as error:
            raise SetupError(f"cannot download {file.filename}: {error}") from None
        if file.sha256 and digest.hexdigest() != file.sha256:
            raise SetupError(
                f"{file.filename} does not match the hash that its index gives. Try again."
            )

    def _backoff(self, url: str) -> Backoff:
        return self._backoffs.setdefault(_host(url), Backoff(self._progress))

    def _verification(self, url: str) -> bool | str | None:
        if {_host(url), urlsplit(url).hostname} & set(self._indexes.insecure_hosts):
            return False
        return self._indexes.certificate or os.environ.get("SSL_CERT_FILE") or None


def _is_refusal(response: requests.Response) -> bool:
    return response.status_code in (401, 429) or response.status_code >= 500


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
