"""Read history from GitHub's REST API. It provides commits, but not the files to test them."""

import itertools
import os
import time
from typing import Any
from urllib.parse import quote

import requests

from runners.common.errors import root_cause_text
from runners.common.progress import Progress
from service.history.commit import Commit, HistoryError, line_of_descent

LONGEST_WAIT = 90
_TRIES = 4


def callers_token() -> str | None:
    return os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")


class GitHubApi:
    def __init__(
        self, api_url: str, repository: str, token: str | None, progress: Progress
    ) -> None:
        """`repository` is OWNER/NAME."""
        self._url = f"{api_url.rstrip('/')}/repos/{repository}"
        self._token = token
        self._progress = progress

    def get(self, path: str, **query: int) -> Any:
        """Return the response's JSON, or None if the resource does not exist."""
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "torchbisect"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        for attempt in range(_TRIES):
            try:
                response = requests.get(self._url + path, query, headers=headers, timeout=(5, 60))
                if response.ok:
                    return response.json()
            except requests.RequestException as error:
                raise HistoryError(f"cannot reach GitHub's API: {root_cause_text(error)}") from None
            if response.status_code in (404, 422):
                return None
            seconds = _seconds_to_wait(response, attempt)
            if seconds is None:
                break
            if seconds > LONGEST_WAIT:
                advice = "" if self._token else " Set GITHUB_TOKEN for a higher one."
                raise HistoryError(
                    f"GitHub's rate limit lifts in {seconds / 60:.0f} minutes.{advice}"
                )
            with self._progress.step(f"wait {seconds:.0f} s for GitHub"):
                self._progress.sleep(seconds)
        raise HistoryError(f"GitHub's API answers {response.status_code} {response.reason}")


class GitHubHistory:
    def __init__(self, api_url: str, repository: str, progress: Progress) -> None:
        self._api = GitHubApi(api_url, repository, callers_token(), progress)
        about = self._api.get("")
        if about is None:
            raise HistoryError(f"GitHub has no repository {repository}")
        self._main = str(about["default_branch"])

    def find(self, name: str) -> Commit | None:
        found = self._api.get(f"/commits/{quote(name, safe='')}")
        return Commit(found["sha"], found["commit"]["message"]) if found else None

    def main(self) -> str | None:
        return self._main

    def merge_base(self, a: str, b: str) -> str | None:
        compared = self._api.get(f"/compare/{quote(a)}...{b}", per_page=1)
        return (compared or {}).get("merge_base_commit", {}).get("sha") or None

    def between(self, ancestor: str, descendant: str) -> list[Commit]:
        """List the commits page by page. Without paging, GitHub drops the start of a long range."""
        if ancestor == descendant:
            return []
        listed: dict[str, Any] = {}
        for page in itertools.count(1):
            answer = (
                self._api.get(f"/compare/{ancestor}...{descendant}", per_page=100, page=page) or {}
            )
            before = len(listed)
            listed |= {each["sha"]: each for each in answer.get("commits", [])}
            if len(listed) == answer.get("total_commits"):
                break
            if len(listed) == before:
                raise HistoryError(f"GitHub gave {before} of {answer.get('total_commits')} commits")
        parents = {
            sha: [parent["sha"] for parent in each["parents"]] for sha, each in listed.items()
        }
        line = line_of_descent(ancestor, descendant, parents)
        return [Commit(sha, listed[sha]["commit"]["message"]) for sha in line]


def _seconds_to_wait(response: requests.Response, attempt: int) -> float | None:
    """Return how long to wait before a retry, or None if a retry would not help."""
    headers = response.headers
    if response.status_code >= 500:
        return 0.5 * (1 << attempt)
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and headers.get("x-ratelimit-reset", "").isdigit()
    ):
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    limited = response.status_code == 429 or "rate limit" in response.text.lower()
    return 60 << attempt if limited else None
