"""The client of a remote service, for `--server`."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit
from uuid import UUID

import requests
from pydantic_core import to_jsonable_python
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command_lines import Invocation, flags_of, resume_line
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.commands.stored_answers import StoredAnswer
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.matrix.recorded import Recorded, recorded_in
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.store.names import file_origin
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.common.errors import (
    BadInputError,
    TorchbisectError,
    UnreachableError,
    root_cause_text,
)
from torchbisect.runners.common.hashing import content_hash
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
_ROUTES: dict[type[Answer], str] = {
    Bisection: "bisections",
    Shrunk: "shrinks",
    Workarounds: "workarounds",
    Triage: "triages",
}
Found = TypeVar("Found", bound=StoredAnswer)


class _NoSuchThingError(BadInputError):
    """The service answers 404."""


class Remote:
    def __init__(
        self,
        url: str,
        settings: Settings,
        progress: Progress,
        on_finding: Callable[[object], None] = lambda _answer: None,
    ) -> None:
        self._progress = progress
        self._on_finding = on_finding
        self._home = settings.home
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

    def upload(
        self, repro: Repro, results: Sequence[Result], differences: Sequence[Recorded] = ()
    ) -> tuple[str, int]:
        """Returns the repro's name there, and how many of the results were new."""
        batches: list[list[Result]] = [[]]
        for result in results:
            # An estimate of a result's size without its log.
            size = sum(len(each.log) + 20_000 for each in batches[-1])
            if size > _BATCH_CHARACTERS or len(batches[-1]) == MOST_RESULTS:
                batches.append([])
            batches[-1].append(result)
        origin = self._origin_of(repro)
        uploads = [Upload.of(repro, batch, origin) for batch in batches]
        uploads += [
            Upload.of(repro, [], origin, differences[start : start + MOST_RESULTS])
            for start in range(0, len(differences), MOST_RESULTS)
        ]
        replies = [self._request("POST", "uploads", u.model_dump_json()).json() for u in uploads]
        name, called = replies[-1]["name"], uploads[0].name
        if name != called:
            self._progress.notice(f"{self.url} has another {called}, so this one is {name} there.")
        return name, sum(reply["new"] for reply in replies)

    def _origin_of(self, repro: Repro) -> str:
        """Each job of GitHub Actions has a new machine, so its repository stands for that."""
        place = [socket.gethostname(), str(self._home)]
        if repository := os.environ.get("GITHUB_REPOSITORY"):
            place = [repository, os.environ.get("GITHUB_REF", "")]
        return content_hash(place, file_origin(repro.path) if repro.path else repro.revision)

    def upload_grid(self, store: Store, repros: Sequence[Repro], grid: Grid) -> None:
        """Upload reused results too, so that repeating the command completes a failed upload."""
        new = 0
        with self._progress.step(f"upload to {self.url}"):
            for repro in repros:
                results = (store.result(c.result.id) for c in grid.cells if c.repro == repro.name)
                found = [each for name, each in recorded_in(grid) if name == repro.name]
                new += self.upload(repro, [result for result in results if result], found)[1]
        total = len(grid.cells)
        self._progress.notice(f"Uploaded to {self.url}: {new} of {total} results were new there.")

    def bisect(
        self,
        repro: Repro | None,
        called: str,
        request: Request,
        options: RunOptions,
        environments: tuple[str, str] | None,
    ) -> Bisection:
        """`environments` are the texts of the files that the request names."""
        texts = dict(zip(("good_env", "bad_env"), environments or (), strict=False))
        path = self._start(Bisection, repro, called, request.model_copy(update=texts), options)
        invocation = self._invocation(called, flags_of(request, options))
        return self._follow(Bisection, path, lambda found: found.repeat_as(invocation, request))

    def search(
        self,
        kind: type[Found],
        repro: Repro | None,
        called: str,
        request: Request,
        options: RunOptions,
        own_flags: Mapping[str, str | None],
    ) -> Found:
        """Shrink, or find workarounds. With no `repro`, `called` names one of the service's."""
        invocation = self._invocation(called, {**flags_of(request, options), **own_flags})

        def correct(found: Answer) -> None:
            if found.resume:
                found.resume = resume_line(_ROUTES[kind].removesuffix("s"), invocation, request)

        return self._follow(kind, self._start(kind, repro, called, request, options), correct)

    def answer(self, answer_id: UUID) -> StoredAnswer:
        """Return what the job or the bisection with this id has found."""
        for kind in (Bisection, Shrunk, Workarounds, Triage):
            with suppress(_NoSuchThingError):
                if found := self._read(kind, f"{_ROUTES[kind]}/{answer_id}"):
                    if isinstance(found, Bisection):
                        invocation = found.invocation.with_flags(server=self.url)
                        found.repeat_as(invocation, found.request)
                    return found
                raise TorchbisectError(f"the job {answer_id} has not begun")
        raise BadInputError(f"{self.url} has no answer with the id {answer_id}")

    def _invocation(self, called: str, flags: Mapping[str, Any]) -> Invocation:
        """The service prints commands for its own machine, and these work on the user's."""
        return Invocation(names=[called]).with_flags(**to_jsonable_python(flags), server=self.url)

    def _start(
        self,
        kind: type[Answer],
        repro: Repro | None,
        called: str,
        request: Request,
        options: RunOptions,
    ) -> str:
        body: dict[str, Any] = {"repro": called}
        for each, value in (given(request) | given(options)).items():
            if not each.option.remote:
                raise BadInputError(
                    f"{each.flag} does not go with --server, whose operator chooses that"
                )
            body[each.key] = value
        if repro:
            body |= {"repro": self.upload(repro, [])[0], "revision": repro.revision}
        route = _ROUTES[kind]
        path = f"{route}/{self._request('POST', route, json.dumps(body)).json()['id']}"
        self._progress.say(f"It runs at {self.url}/{path}, and continues if you stop this command.")
        return path

    def _follow(self, kind: type[Found], path: str, correct: Callable[[Found], None]) -> Found:
        def report() -> Found | None:
            if found := self._read(kind, path):
                correct(found)
                if found.status != "failed":
                    self._on_finding(found)
            return found

        with self._progress.step("wait for the service") as detail:
            for event, data in self._events(f"{path}/events"):
                if event == "finding":
                    report()
                elif "text" in data:
                    self._progress.say(data["text"])
                    detail(data["text"])
        found, noun = report(), _ROUTES[kind].removesuffix("s")
        if data["status"] == "cancelled":
            raise TorchbisectError(f"the {noun} was cancelled")
        if data["status"] != "done" or found is None:
            raise TorchbisectError(f"the {noun} failed: {data['error']}")
        return found

    def _read(self, kind: type[Found], path: str) -> Found | None:
        body = self._request("GET", path).json()
        if kind is not Bisection:
            body = body["answer"] or body["so_far"]
        return cast(Found, kind.model_validate(body)) if body else None

    def _events(self, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each event's kind and data, up to `end`. A broken connection is made again."""
        last = "0"
        while True:
            fields: dict[str, str] = {}
            try:
                with self._request("GET", path, stream=True, **{"Last-Event-ID": last}) as response:
                    for line in response.iter_lines():
                        name, _, value = line.decode().partition(": ")
                        fields[name] = value
                        if not line:
                            yield fields.get("event", ""), json.loads(fields.get("data", "{}"))
                            if fields.get("event") == "end":
                                return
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
        kind: type[TorchbisectError] = BadInputError
        if response.status_code == 404:
            kind = _NoSuchThingError
        elif response.status_code >= 500:
            kind = UnreachableError
        raise kind(f"{self.url} answers {response.status_code}: {message}")
