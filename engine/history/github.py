"""One repository on GitHub. What has been read is cached, so no command asks for it twice."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import quote, urlencode

from pydantic import AwareDatetime, BaseModel, Field

from torchbisect.engine.history.commit import Commit
from torchbisect.engine.history.github_requests import (
    GitHubError,
    GitHubRequests,
    Token,
    callers_token,
)
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.json_files import JsonFiles, write_whole
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings

T = TypeVar("T")
U = TypeVar("U")
_PAGE = 100
_DAY = 86400  # how long a text that people can edit is kept
_RAW = "application/vnd.github.raw+json"
_PUBLIC_RAW_URL = "https://raw.githubusercontent.com"


class _Ref(BaseModel):
    sha: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]


class _Signature(BaseModel):
    name: str = ""
    date: AwareDatetime | None = None


class _Details(BaseModel):
    message: str
    author: _Signature | None = None
    committer: _Signature | None = None


class _User(BaseModel):
    login: str = ""


class ChangedFile(BaseModel):
    filename: str
    previous_filename: str | None = None
    patch: str | None = None  # GitHub leaves out a large one


class ApiCommit(_Ref):
    commit: _Details
    author: _User | None = None
    parents: list[_Ref] = []
    files: list[ChangedFile] = []

    def as_commit(self) -> Commit:
        details, nobody = self.commit, _Signature()
        author = (self.author and self.author.login) or (details.author or nobody).name
        parents = tuple(parent.sha for parent in self.parents)
        return Commit(
            self.sha, details.message, author, (details.committer or nobody).date, parents
        )


class Comparison(BaseModel):
    merge_base_commit: ApiCommit
    total_commits: int
    behind_by: int = 0
    commits: list[ApiCommit]  # one page of them, oldest first


class _Label(BaseModel):
    name: str


class ApiPullRequest(BaseModel):
    number: int
    title: str
    user: _User | None = None
    labels: list[_Label] = []


class Release(BaseModel):
    body: str | None = None


class _About(BaseModel):
    default_branch: str


class GitHub:
    """Each method may raise GitHubError."""

    def __init__(self, settings: Settings, name: str, cache: Path, progress: Progress) -> None:
        """`name` is OWNER/NAME."""
        self.name = name
        self.site = settings.github_url.rstrip("/")
        self.page = f"{self.site}/{name}"
        self._api_url = f"{settings.github_api_url.rstrip('/')}/repos"
        is_public = self.site == Settings.model_fields["github_url"].default
        self._raw_url = settings.github_raw_url or (_PUBLIC_RAW_URL if is_public else None)
        self._cache = cache
        token = Token(callers_token())
        self._api = GitHubRequests(token, progress)
        self._raw = GitHubRequests(token, progress, waits=False)
        self._raw_has_served = False
        self._absent: set[Path] = set()

    def find(self, name: str) -> Commit | None:
        """The commit of a hash or a tag."""
        found, _ = self._get(f"/commits/{quote(name, safe='')}", ApiCommit)
        return found.as_commit() if found else None

    def default_branch(self) -> str | None:
        about, _ = self._get("", _About)
        return about.default_branch if about else None

    def compare(self, base: str, head: str) -> Comparison | None:
        return self._get(f"/compare/{quote(base)}...{head}?per_page={_PAGE}", Comparison)[0]

    def commits_between(self, base: str, head: str) -> list[Commit]:
        """Return the commits that `head` has and `base` lacks, with a request for each hundred."""
        url = f"/compare/{quote(base)}...{head}?per_page={_PAGE}"
        return [each.as_commit() for each in self._pages(url, Comparison, lambda c: c.commits)]

    def commits_of_file(self, head: str, path: str, since: datetime | None) -> list[Commit]:
        """Newest first. GitHub does not follow renames."""
        query = {"sha": head, "path": path, "per_page": _PAGE}
        if since:
            query["since"] = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        listed = self._pages(f"/commits?{urlencode(query)}", list[ApiCommit], lambda page: page)
        return [each.as_commit() for each in listed]

    def files_of(self, sha: str) -> list[ChangedFile]:
        return self._pages(f"/commits/{sha}", ApiCommit, lambda commit: commit.files)

    def pull_request(self, number: int) -> ApiPullRequest | None:
        return self._get(f"/pulls/{number}", ApiPullRequest, _DAY)[0]

    def pull_request_of(self, sha: str) -> ApiPullRequest | None:
        """GitHub knows only the pull requests that it merged itself."""
        found, _ = self._get(f"/commits/{sha}/pulls", list[ApiPullRequest], _DAY)
        return found[0] if found else None

    def release_notes(self, tag: str) -> str | None:
        release, _ = self._get(f"/releases/tags/{quote(tag, safe='')}", Release, _DAY)
        return release.body if release else None

    def read(self, ref: str, path: str, repository: str | None = None) -> bytes | None:
        """A file at a commit, or on a branch of another `repository`. None if it is absent."""
        name, path = repository or self.name, quote(path)
        stored = self._cache / content_hash(self._api_url, name, ref, path)
        if _is_cached(stored, _DAY if repository else None):
            return stored.read_bytes()
        data = None if stored in self._absent else self._download(name, ref, path)
        if data is None:
            self._absent.add(stored)
        else:
            write_whole(stored, data)
        return data

    def _download(self, name: str, ref: str, path: str) -> bytes | None:
        """The host of raw files does not count towards the API's limit, but has one of its own."""
        root = f"{self._raw_url.rstrip('/')}/{name}" if self._raw_url else f"{self.site}/{name}/raw"
        with suppress(GitHubError):
            response = self._raw.get(f"{root}/{ref}/{path}", "*/*")
            # Until it has served a file, "not found" may mean that it hides a private repository.
            if response is not None or self._raw_has_served:
                self._raw_has_served = True
                return None if response is None else response.content
        response = self._api.get(f"{self._api_url}/{name}/contents/{path}?ref={ref}", _RAW)
        return None if response is None else response.content

    def _pages(self, path: str, kind: type[T], items: Callable[[T], list[U]]) -> list[U]:
        found: list[U] = []
        separator = "&" if "?" in path else "?"
        for number in itertools.count(1):
            page = "" if number == 1 else f"{separator}page={number}"
            reply, has_more = self._get(path + page, kind)
            if number > 1 and not (reply and items(reply)):
                raise GitHubError("GitHub's reply lacks a page.")
            if reply:
                found += items(reply)
            if not has_more:
                break
        return found

    def _get(self, path: str, kind: type[T], seconds: float | None = None) -> tuple[T | None, bool]:
        """An empty reply is not cached, since it may be a fault."""
        url = f"{self._api_url}/{self.name}{path}"
        stored, key = JsonFiles(self._cache, tuple[kind, bool]), content_hash(url)  # type: ignore[valid-type]
        if _is_cached(stored.path(key), seconds) and (known := stored.get(key)):
            return known
        reply, has_more = self._api.json(url, kind)
        return stored.put(key, (reply, has_more)) if reply else (reply, has_more)


def _is_cached(path: Path, seconds: float | None) -> bool:
    return path.exists() and (seconds is None or time.time() - path.stat().st_mtime < seconds)
