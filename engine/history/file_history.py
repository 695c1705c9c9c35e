"""The commits that changed one file between two builds, and that file's versions."""

from dataclasses import dataclass
from typing import Literal, Protocol

from torchbisect.engine.history.commit import Commit

Branch = Literal["old release", "main", "new release"]
ROOTS = ("", "src/", "python/", "lib/")  # where a repository may keep its packages


@dataclass(frozen=True)
class CommitEdit:
    """One step from the old build towards the new one.

    On the old release's branch a step removes its commit, so `before` is that commit there.
    """

    commit: Commit
    before: str
    after: str
    files: int | None = None  # how many files the step changes, where that is known


class FileHistory(Protocol):
    """A *name* is a path in the wheel. Each method may raise HistoryError."""

    def edits(self, name: str) -> list[CommitEdit]:
        """The steps that changed a file of the wheel, in their order."""

    def source_edits(self, path: str) -> list[CommitEdit]:
        """The same for a path in the repository, or a bare file name below `aten/`."""

    def read(self, sha: str, name: str) -> bytes | None:
        """A file of `edits` or `changed`, at either end of its step. None where it is absent."""

    def changed(self, edit: CommitEdit) -> dict[str, str | None]:
        """The Python files that a step changed, each with its patch if that is at hand."""

    def branch(self, edit: CommitEdit) -> Branch: ...

    def known_commits(self) -> list[Commit]:
        """The commits of the range that have been read so far, oldest first."""
