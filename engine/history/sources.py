"""Where a package's history comes from: a folder, a clone, or GitHub's API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchbisect.engine.history.clones import Clones
from torchbisect.engine.history.commit import Commit, HistoryError
from torchbisect.engine.history.git import GitHistory
from torchbisect.engine.history.github import GitHub
from torchbisect.runners.builds.build import Build
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.logins import logins_in, without_logins
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.pipeline.pipeline import Pipeline

_OWNER_AND_NAME = r"\w[\w.-]*/\.?\w[\w.-]*"
_REMOTE = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+")


@dataclass(frozen=True)
class Repository:
    location: str | None  # a URL or a folder
    page: str | None  # its address on the web
    is_named: bool = False  # by the user, and not by the package's metadata

    @classmethod
    def at(cls, location: str | None, known: str | None) -> "Repository":
        """Choose the repository: the user's `location`, or else `known` from package metadata."""
        if location and not _REMOTE.fullmatch(location):
            folder = Path(location).expanduser().resolve()
            try:
                origin = GitHistory(folder).origin()
            except HistoryError as error:
                raise BadInputError(f"--repo {location} is not a URL, and {error}") from None
            return cls(str(folder), _page(known) or _page(origin), is_named=True)
        return cls(location or known, _page(location) or _page(known), bool(location))

    @property
    def is_remote(self) -> bool:
        return bool(_REMOTE.fullmatch(self.location or ""))


def torch_repository(settings: Settings) -> str:
    return f"{settings.github_url.rstrip('/')}/pytorch/pytorch"


def open_clone(repository: Repository, pipeline: Pipeline, builds: Sequence[Build]) -> GitHistory:
    """Open the folder, or else a clone that has the commits of these builds."""
    location, settings = repository.location, pipeline.settings
    if location is None:
        raise HistoryError(
            "no repository is known: name one with --repo, or in TORCHBISECT_REPOSITORIES"
        )
    if not repository.is_remote:
        return GitHistory(Path(location), offline=not settings.upstream)
    if not settings.upstream and not location.startswith("file:"):
        raise HistoryError("TORCHBISECT_UPSTREAM is off, and --repo names no local clone")
    commits = [build.commit for build in builds if build.commit]
    tags = [tag for build in builds for tag in tags_of(build.version)]
    logins = {**pipeline.logins, **logins_in(location)}
    clones = Clones(pipeline.cache, pipeline.progress, logins)
    return GitHistory(clones.history(without_logins(location), commits, tags), logins=logins)


def open_github(repository: Repository, pipeline: Pipeline) -> GitHub | None:
    """None if the repository is not on GitHub, or may not be asked."""
    settings = pipeline.settings
    name = (repository.page or "").removeprefix(f"{settings.github_url.rstrip('/')}/")
    if not (settings.upstream and repository.location and re.fullmatch(_OWNER_AND_NAME, name)):
        return None
    return GitHub(settings, name, pipeline.cache.root / "github", pipeline.progress)


def tags_of(version: str) -> list[str]:
    return [f"v{version}", version]


def commit_of(history: GitHistory | GitHub, build: Build) -> Commit:
    """Find a build's commit from its wheel, or else from its tag.

    For a nightly of torch, return the commit on main that the nightly was built from.
    """
    for name in filter(None, [build.commit, *tags_of(build.version)]):
        if commit := history.find(name):
            return (commit.built_from and history.find(commit.built_from)) or commit
    lacks = f"its commit {build.commit[:9]}" if build.commit else "a commit in its wheel"
    raise HistoryError(f"the history has no tag for {build}, nor {lacks}")


def _page(url: str | None) -> str | None:
    url = re.sub(r"^\w[\w.-]*@([\w.-]+):", r"https://\1/", url or "")
    if not url.startswith(("http://", "https://")):
        return None
    return without_password(url).rstrip("/").removesuffix(".git")
