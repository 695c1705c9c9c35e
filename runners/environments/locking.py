"""Run `uv pip compile`, and accept its answer only if the indexes were healthy."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchbisect.runners.builds.index import PackageIndex
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import SetupError, UnreachableError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.environments.index_check import IndexCheck, check_indexes
from torchbisect.runners.environments.uv import Uv
from torchbisect.runners.environments.uv_cache import forget_pages
from torchbisect.runners.environments.uv_outages import UvError


@dataclass(frozen=True)
class LockInput:
    files: Mapping[str, str]  # requirements.in, constraints.txt, and what the flags name
    flags: Sequence[str]
    find_links: Sequence[str]
    by_url: Collection[str]  # the packages that need no index


@dataclass(frozen=True)
class Lock:
    packages: list[dict[str, Any]]  # the entries of a pylock.toml
    problem: str | None  # uv's message, if it found no solution
    check: IndexCheck


class Locker:
    def __init__(
        self, uv: Uv, index: PackageIndex, web: Web, uv_folder: Path, progress: Progress
    ) -> None:
        self._uv = uv
        self._index = index
        self._web = web
        self._uv_folder = uv_folder
        self._progress = progress

    def lock(self, given: LockInput) -> Lock:
        lock = self._lock_once(given)
        if lock.check.listed:  # the fault may have passed, or uv may have cached a faulty page
            for package in lock.check.listed:
                forget_pages(self._uv_folder, package)
            lock = self._lock_once(given)
        return lock

    def _lock_once(self, given: LockInput) -> Lock:
        log: list[str] = []
        packages, problem = [], None
        try:
            text = self._uv.run_online(
                self._index.locations,
                *("pip", "compile", "requirements.in", "-c", "constraints.txt"),
                *("-o", "pylock.toml", *given.flags),
                log=True,
                files=given.files,
                answer="pylock.toml",
                find_links=given.find_links,
                on_output=log.append,
            )
            packages = tomllib.loads(text)["packages"]
        except UvError as error:
            problem = str(error)
        pinned = [entry["name"] for entry in packages]
        try:
            check = check_indexes(
                self._index, self._web, "".join(log), pinned, given.by_url, self._progress
            )
        except UnreachableError as error:
            forget_pages(self._uv_folder)
            self._progress.notice(f"{error}.")
            raise SetupError(str(error)) from None
        return Lock(packages, problem, check)
