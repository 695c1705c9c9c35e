"""Where a package's history comes from: a folder, a clone, or else GitHub's API."""

import re
from dataclasses import dataclass
from pathlib import Path

from runners.builds.index_settings import without_password
from runners.common.errors import BadInputError
from runners.pipeline.pipeline import Pipeline
from service.history.clones import Clones
from service.history.commit import History, HistoryError
from service.history.git import GitHistory
from service.history.github import GitHubHistory

_REMOTE = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+")


@dataclass(frozen=True)
class Repository:
    location: str | None  # a URL or a folder
    page: str | None  # its address on the web

    @classmethod
    def at(cls, location: str | None, known: str | None) -> "Repository":
        """Choose the repository: the user's `location`, or else `known` from package metadata."""
        if location and not _REMOTE.fullmatch(location):
            folder = Path(location).expanduser().resolve()
            try:
                origin = GitHistory(folder).origin()
            except HistoryError as error:
                raise BadInputError(f"--repo {location} is not a URL, and {error}") from None
            return cls(str(folder), _page(known) or _page(origin))
        return cls(location or known, _page(location) or _page(known))

    @property
    def is_remote(self) -> bool:
        return bool(_REMOTE.fullmatch(self.location or ""))


def open_history(repository: Repository, pipeline: Pipeline) -> History:
    location, settings = repository.location, pipeline.settings
    if location is None:
        raise HistoryError(
            "no repository is known: name one with --repo, or in TORCHBISECT_REPOSITORIES"
        )
    if not repository.is_remote:
        return GitHistory(Path(location), offline=not settings.upstream)
    if not settings.upstream and not location.startswith("file:"):
        raise HistoryError("TORCHBISECT_UPSTREAM is off, and --repo names no local clone")
    try:
        return GitHistory(Clones(pipeline.cache, pipeline.progress).history(location))
    except HistoryError as error:
        name = (repository.page or "").removeprefix(f"{settings.github_url.rstrip('/')}/")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            raise
        pipeline.progress.notice(f"Asking GitHub's API, since there is no clone: {error}")
        try:
            return GitHubHistory(settings.github_api_url, name, pipeline.progress)
        except HistoryError as second:
            raise HistoryError(f"{error}; and {second}") from None


def _page(url: str | None) -> str | None:
    url = re.sub(r"^\w[\w.-]*@([\w.-]+):", r"https://\1/", url or "")
    if not url.startswith(("http://", "https://")):
        return None
    return without_password(url).rstrip("/").removesuffix(".git")
