"""Find which commits can be tested by overlaying their Python files on a published wheel."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.commit_path import CommitPath
from torchbisect.engine.history.file_history import ROOTS
from torchbisect.engine.history.git import FileChange, GitHistory
from torchbisect.runners.builds.build import Build, BuildRef, Kind
from torchbisect.runners.common.hashing import content_hash

_READ_AT_RUN_TIME = {".json", ".jinja"}  # in torch, whose build compiles nothing from them
_NOT_SHIPPED = {"test", "tests", "testing", "docs", "doc", "benchmarks", "examples", "tutorials"}
_NOT_SHIPPED |= {"gallery", "notebooks", "packaging", "scripts", "android", "ios"}
_PROSE = {".md", ".rst", ".pyi", ".png", ".svg", ".ipynb"}
_CONFIGURATION = {
    "",
    ".txt",
    ".toml",
    ".cfg",
    ".ini",
    ".in",
    ".yaml",
    ".yml",
    ".json",
    ".cff",
    ".lock",
}


class SourceTree:
    """The files that each commit changes. A file can be overlaid, has no effect, or is native."""

    def __init__(self, history: GitHistory, path: CommitPath, wheel: Build) -> None:
        self._history = history
        self._shas = [commit.sha for commit in path.commits]
        self._is_pure = wheel.is_pure
        self._places = {}  # where each of the wheel's folders lies in the repository
        for top in wheel.top_level:
            ends = (self._shas[-1], self._shas[0])
            roots = (root for root in ROOTS if any(history.has(sha, root + top) for sha in ends))
            if (root := next(roots, None)) is not None:
                self._places[root + top] = root
        if not self._places:
            raise HistoryError(f"{history.folder} has no folder {' or '.join(wheel.top_level)}")
        self.steps = [[], *history.changes(list(pairwise(self._shas)))]
        self.native_states = [0]  # equal numbers mean equal native code, after a revert too
        for changes in self.steps[1:]:
            state = self.native_states[-1]
            for change in filter(self._is_native, changes):
                for blob in (change.old, change.new):
                    state ^= int(content_hash(change.path, blob), 16)
            self.native_states.append(state)

    def has_effect(self, step: int) -> bool:
        return any(
            self._is_native(change) or self.installed_as(change) for change in self.steps[step]
        )

    def overlaid(self, position: int, wheels: Sequence[tuple[int, BuildRef]]) -> BuildRef | None:
        """Overlay a commit on the first wheel that has the same native code, if there is one.

        `wheels` pairs each wheel with the position of its commit.
        """
        for origin, wheel in wheels:
            if self.native_states[origin] == self.native_states[position]:
                return self._overlay(self._shas[position], self._shas[origin], wheel)
        return None

    def _overlay(self, sha: str, wheel_sha: str, wheel: BuildRef) -> BuildRef:
        def fetch() -> Build:
            (changes,) = self._history.changes([(wheel_sha, sha)])
            names = {change.path: name for change in changes if (name := self.installed_as(change))}
            files = self._history.contents([c for c in changes if c.path in names])
            return wheel.fetch().as_commit(sha, {names[path]: data for path, data in files.items()})

        return BuildRef(wheel.package, sha[:9], Kind.COMMIT, fetch)

    def installed_as(self, change: FileChange) -> str | None:
        path = PurePosixPath(change.path)
        is_data = path.suffix in _READ_AT_RUN_TIME and path.parts[0] == "torch"
        is_copied = (path.suffix == ".py" or is_data) and "csrc" not in path.parts
        for place, root in self._places.items():
            # torchgen ships in the wheel, but what it generates is compiled.
            shipped = path.is_relative_to(place) and (self._is_pure or place != "torchgen")
            if shipped and (is_copied or self._is_pure) and not change.is_submodule:
                return change.path.removeprefix(root)
        return None

    def _is_native(self, change: FileChange) -> bool:
        """Whether a change may affect native code.

        In doubt the answer is yes: an untested commit only widens the range, but a commit that is
        tested with the wrong native code makes the answer wrong.
        """
        path = PurePosixPath(change.path)
        if self.installed_as(change) or path.suffix in _PROSE:
            return False
        if self._is_pure:
            return change.is_submodule
        if len(path.parts) > 1:
            return not (path.parts[0] in _NOT_SHIPPED or path.parts[0].startswith("."))
        settings = (
            path.suffix in _CONFIGURATION or path.name.startswith(".") or path.name == "setup.py"
        )
        return change.is_submodule or path.name in ("CMakeLists.txt", "Makefile") or not settings
