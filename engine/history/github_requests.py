"""Send requests to GitHub: with the token, within its rate limits, and again after a fault."""

import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

import requests
from pydantic import TypeAdapter, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_result

from torchbisect.engine.history.commit import HistoryError
from torchbisect.runners.builds.replies import retry_after
from torchbisect.runners.common.errors import root_cause_text
from torchbisect.runners.common.progress import Progress

T = TypeVar("T")
LONGEST_WAIT = 90
_TRIES = 4
_JSON = "application/vnd.github+json"


class GitHubError(HistoryError):
    """GitHub did not answer, but may later. The message is a whole sentence."""


class GitHubFaultError(GitHubError):
    """GitHub took the request, but could not work out its answer."""


def callers_token() -> str | None:
    return os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")


@dataclass
class Token:
    """GitHub's hosts share one token, since only the API says that it has expired."""

    value: str | None


class GitHubRequests:
    """The requests to one host. Once it is unreachable or its limit is spent, none is sent."""

    def __init__(self, token: Token, progress: Progress, *, waits: bool = True) -> None:
        self._token = token
        self._progress = progress
        self._longest_wait = LONGEST_WAIT if waits else 2
        self._refusal: str | None = None

    def json(self, url: str, kind: type[T]) -> tuple[T | None, bool]:
        """Return the reply, or None if there is no such thing, and whether a page follows."""
        for attempt in range(2):
            self._progress.sleep(0.5 * attempt)
            if (response := self.get(url, _JSON)) is None:
                return None, False
            try:
                return TypeAdapter(kind).validate_json(response.content), "next" in response.links
            except ValidationError:
                continue
        raise GitHubError("GitHub's reply is empty or damaged.")

    def get(self, url: str, accept: str) -> requests.Response | None:
        retrying = Retrying(
            retry=retry_if_result(lambda response: _seconds_to_wait(response, 0) is not None),
            wait=lambda state: _seconds_to_wait(_reply(state), state.attempt_number - 1) or 0,
            stop=self._should_stop,
            sleep=self._wait,
            retry_error_callback=_reply,
        )
        response = retrying(self._send, url, accept)
        if response.status_code == 401 and self._token.value:
            self._progress.notice("GitHub refuses the token, so it is asked without one.")
            self._token.value = None
            return self.get(url, accept)
        # GitHub answers 422 for a commit that it does not have, and for a diff that is too large.
        is_absent = response.status_code == 422 and "/compare/" not in url
        if response.status_code == 404 or is_absent:
            return None
        answers = f"GitHub answers {response.status_code} {response.reason}."
        if response.status_code == 422 or response.status_code >= 500:
            raise GitHubFaultError(answers)
        if not response.ok:
            raise GitHubError(self._refusal or answers)
        return response

    def _should_stop(self, state: RetryCallState) -> bool:
        if state.upcoming_sleep > self._longest_wait:
            self._refusal = self._describe_limit(state.upcoming_sleep)
        return bool(self._refusal) or state.attempt_number == _TRIES

    def _wait(self, seconds: float) -> None:
        with self._progress.step(f"wait {seconds:.0f} s for GitHub"):
            self._progress.sleep(seconds)

    def _send(self, url: str, accept: str) -> requests.Response:
        headers = {"Accept": accept, "User-Agent": "torchbisect"}
        if self._token.value:
            headers["Authorization"] = f"Bearer {self._token.value}"
        if self._refusal is None:
            try:
                return requests.get(url, headers=headers, timeout=(5, 60))
            except requests.RequestException as error:
                self._refusal = f"GitHub cannot be reached: {root_cause_text(error)}."
        raise GitHubError(self._refusal)

    def _describe_limit(self, seconds: float) -> str:
        end = datetime.fromtimestamp(time.time() + seconds + 59, UTC)
        advice = "" if self._token.value else " Set GITHUB_TOKEN for a higher one."
        return (
            f"GitHub's rate limit lifts in {seconds / 60:.0f} minutes, at {end:%H:%M} UTC.{advice}"
        )


def _reply(state: RetryCallState) -> requests.Response:
    assert state.outcome
    response: requests.Response = state.outcome.result()
    return response


def _seconds_to_wait(response: requests.Response, attempt: int) -> float | None:
    """Return how long to wait before a retry, or None if a retry would not help."""
    headers = response.headers
    if response.status_code >= 500:
        return 0.5 * 2.0**attempt
    if response.status_code not in (403, 429):
        return None
    if (seconds := retry_after(response)) is not None:
        return seconds
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and headers.get("x-ratelimit-reset", "").isdigit()
    ):
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    limited = response.status_code == 429 or "rate limit" in response.text.lower()
    return 60 * 2.0**attempt if limited else None
