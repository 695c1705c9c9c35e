"""The client of a remote service, for `--server`."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.common.errors import (
    BadInputError,
    TorchbisectError,
    UnreachableError,
    root_cause_text,
)
from torchbisect.runners.common.option_declarations import given
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Result
from torchbisect.service.api.tokens import load_token
from torchbisect.service.api.uploads import MOST_RESULTS, Upload

_TIMEOUTS = 10, 120
_BATCH_CHARACTERS = 10**6


class Remote:
    def __init__(self, url: str, settings: Settings) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise BadInputError(f"--server takes an http(s) URL, and not {url!r}")
        if not settings.token:
            raise BadInputError("--server needs the service's token in TORCHBISECT_TOKEN")
        token = load_token(settings)
        self.url = without_password(url).rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        # Every request is safe to retry: results have ids, and a duplicate job joins the first.
        self._retry = Retry(
            total=6,
            backoff_factor=0.5,
            allowed_methods=None,
            status_forcelist=(500, 502, 503, 504),
            raise_on_status=False,
            respect_retry_after_header=False,
        )

    def upload(self, repro: Repro, results: Sequence[Result]) -> int:
        """Returns how many of the results the service did not have yet."""
        batches: list[list[Result]] = [[]]
        for result in results:
            # An estimate of a result's size without its log.
            size = sum(len(each.log) + 20_000 for each in batches[-1])
            if size > _BATCH_CHARACTERS or len(batches[-1]) == MOST_RESULTS:
                batches.append([])
            batches[-1].append(result)
        bodies = (Upload.of(repro, batch).model_dump_json() for batch in batches)
        return sum(self._request("POST", "uploads", body).json()["new"] for body in bodies)

    def bisect(
        self, repro: Repro | str, request: Request, options: RunOptions, progress: Progress
    ) -> Bisection:
        """Run a bisection on the service. `repro` is uploaded, unless it is only a name."""
        body: dict[str, Any] = {}
        for each, value in (given(request) | given(options)).items():
            if not each.option.remote:
                raise BadInputError(
                    f"{each.flag} does not go with --server, whose operator chooses that"
                )
            body[each.key] = value
        body["repro"] = repro
        if isinstance(repro, Repro):
            self.upload(repro, [])
            body |= {"repro": repro.name, "revision": repro.revision}
        path = f"bisections/{self._request('POST', 'bisections', json.dumps(body)).json()['id']}"
        progress.say(
            f"It runs at {self.url}/api/v1/{path}, and continues if you stop this command."
        )
        with progress.step("wait for the service") as detail:
            for data in self._events(f"{path}/events"):
                if "text" in data:
                    progress.say(data["text"])
                    detail(data["text"])
        bisection = Bisection.model_validate(self._request("GET", path).json())
        if bisection.status == "cancelled":
            raise TorchbisectError("the bisection was cancelled")
        if bisection.status != "done":
            raise TorchbisectError(f"the bisection failed: {bisection.summary}")
        return bisection

    def _events(self, path: str) -> Iterator[dict[str, Any]]:
        """The data of each event until `end`. It connects again when the connection breaks."""
        last = "0"
        while True:
            fields: dict[str, str] = {}
            try:
                with self._request("GET", path, stream=True, **{"Last-Event-ID": last}) as response:
                    for line in response.iter_lines():
                        name, _, value = line.decode().partition(": ")
                        fields[name] = value
                        if fields.get("event") == "end":
                            return
                        if not line:
                            yield json.loads(fields.get("data", "{}"))
                            last, fields = fields.get("id", last), {}
            except requests.RequestException:
                pass
            time.sleep(1)

    def _request(
        self, method: str, path: str, body: str = "", *, stream: bool = False, **headers: str
    ) -> requests.Response:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            # Set through `auth`, so that .netrc cannot override them.
            request.headers.update(self._headers | headers)
            return request

        try:
            with requests.Session() as session:
                session.mount(self.url, HTTPAdapter(max_retries=self._retry))
                response = session.request(
                    method,
                    f"{self.url}/api/v1/{path}",
                    data=body.encode(),
                    auth=sign,
                    timeout=_TIMEOUTS,
                    stream=stream,
                    allow_redirects=False,
                )
        except requests.RequestException as error:
            raise UnreachableError(f"cannot reach {self.url}: {root_cause_text(error)}") from None
        if response.status_code < 300:
            return response
        try:
            message = response.json()["error"]["message"]
        except (ValueError, KeyError, TypeError):
            message = f"{response.reason}, and the reply did not come from torchbisect"
        kind = BadInputError if response.status_code < 500 else UnreachableError
        raise kind(f"{self.url} answers {response.status_code}: {message}")
