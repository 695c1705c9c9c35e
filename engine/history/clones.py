"""Blobless clones in the cache, for which git fetches file contents only when needed."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.git import git_variables
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.logins import Logins
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.supervised import run_supervised, supervise_arguments
from torchbisect.runners.environments.cache import Cache
from torchbisect.runners.environments.work_folders import draft_of

_FULL_HASH = re.compile(r"[0-9a-f]{40}")
_ANONYMOUS = [
    f"--config={setting}"
    for setting in (
        "credential.helper=",
        "filter.lfs.process=",
        "filter.lfs.smudge=",
        "filter.lfs.required=false",
        "fetch.recurseSubmodules=false",
        "submodule.recurse=false",
    )
]


class Clones:
    def __init__(self, cache: Cache, progress: Progress, logins: Logins) -> None:
        """The URLs that the methods take have no logins."""
        self._variables = git_variables(logins)
        self._folders = cache.work_folders
        self._root = cache.work_folders.clones
        self._locks = cache.locks
        self._progress = progress

    def history(self, url: str, commits: Sequence[str], tags: Sequence[str]) -> Path:
        """Return a bare clone of the main branch, with those of the commits and tags that exist.

        PyTorch has thousands of other branches and tags. The clone is safe from eviction until
        the pipeline closes.
        """
        folder = self._root / f"{content_hash(url)}.git"
        self._folders.keep(folder)
        # A pattern that matches nothing is no error.
        refs = ["HEAD:refs/remotes/origin/HEAD", *(f"refs/tags/{t}*:refs/tags/{t}*" for t in tags)]
        fetch = ["fetch", "--force", "--no-tags", "origin"]
        with self._locks.hold(folder.stem):
            self._clone(url, folder, "--bare", "--single-branch", "--no-tags")
            with self._progress.step(f"fetch {url}"):
                try:
                    self._git(folder, *fetch, *refs)
                except HistoryError as error:
                    self._progress.notice(f"Using the clone without updating it: {error}")
                    return folder
                for sha in filter(_FULL_HASH.fullmatch, commits):
                    with suppress(HistoryError):  # its tag may still name the build
                        self._git(folder, *fetch, f"{sha}:refs/builds/{sha}")
        return folder

    @contextmanager
    def checkout(self, source: str, commit: str, origin: str | None) -> Iterator[Path]:
        """Yield a checkout of a commit or ref.

        Relative submodule URLs are resolved against `origin`.
        """
        folder = self._root / f"{content_hash(source)}-checkout"
        with self._folders.hold(folder), self._locks.hold(folder.name):
            self._clone(source, folder, "--no-checkout")
            with self._progress.step(f"check out {commit[:9]}"):
                (folder / ".git" / "index.lock").unlink(missing_ok=True)  # left by a killed git
                self._git(folder, "fetch", "origin", commit)
                self._git(folder, "checkout", "--force", "--detach", "FETCH_HEAD")
                self._git(folder, "clean", "-ffdx")
                if (folder / ".gitmodules").exists():
                    beside = ["-c", f"remote.origin.url={origin or source}"]
                    self._git(folder, *beside, "submodule", "sync", "--recursive")
                    self._git(
                        folder, *beside, "submodule", "update", "--init", "--recursive", "--force"
                    )
            yield folder

    @contextmanager
    def strangers_checkout(self, url: str, commit: str) -> Iterator[Path]:
        """Yield a checkout with no submodules and no large files, which may name any host."""
        folder = self._root / f"{content_hash(url, commit)}-report"
        self._folders.keep(folder)
        with self._locks.hold(folder.name):
            self._clone(url, folder, "--no-checkout", *_ANONYMOUS)
            with self._progress.step(f"check out {commit}"):
                try:
                    self._git(folder, "fetch", "origin", commit)
                    commit = "FETCH_HEAD"
                except HistoryError:  # a short hash cannot be asked for
                    self._git(folder, "fetch", "origin")
                self._git(folder, "checkout", "--force", "--detach", commit)
            yield folder

    def _clone(self, url: str, folder: Path, *flags: str) -> None:
        """Clone unless the folder exists."""
        if folder.exists():
            return
        draft = draft_of(folder)
        shutil.rmtree(draft, ignore_errors=True)
        self._root.mkdir(parents=True, exist_ok=True)
        with self._progress.step(f"clone {url}"):
            self._git(self._root, "clone", *flags, "--filter=blob:none", "--", url, str(draft))
        draft.rename(folder)

    def _git(self, folder: Path, *arguments: str) -> None:
        stalled = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]
        arguments_json = supervise_arguments(["git", *stalled, *arguments], str(folder))
        try:
            exit_report, log = run_supervised(arguments_json, self._variables, self._progress)
        except SetupError as error:
            raise HistoryError(f"git cannot be run: {error}") from None
        if exit_report.status != 0:
            lines = log.strip().splitlines() or ["it was killed"]
            raise HistoryError(
                f"git says: {next((s for s in lines if s.startswith('fatal')), lines[-1])}"
            )
