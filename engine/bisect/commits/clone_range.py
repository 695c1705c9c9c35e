"""The commits between two builds, read file by file from a clone."""

from collections.abc import Callable
from pathlib import PurePosixPath

from torchbisect.engine.bisect.commits.source_tree import SourceTree
from torchbisect.engine.history.commit import Commit
from torchbisect.engine.history.commit_path import CommitPath
from torchbisect.engine.history.file_history import Branch, CommitEdit
from torchbisect.engine.history.git import FileChange, GitHistory


class CloneRange:
    """The `FileHistory` that a clone gives."""

    def __init__(self, git: GitHistory, path: CommitPath, tree: SourceTree, steps: range) -> None:
        self._git, self._path, self._tree = git, path, tree
        self._steps = {self.edit(step): step for step in steps}
        self._versions: dict[tuple[str, str], FileChange] = {}  # by commit and name

    def edit(self, step: int) -> CommitEdit:
        before, after = self._path.commits[step - 1 : step + 1]
        return CommitEdit(
            self._path.cause(step), before.sha, after.sha, len(self._tree.steps[step])
        )

    def edits(self, name: str) -> list[CommitEdit]:
        found = self._find(lambda change: self._tree.installed_as(change) == name)
        self._fetch(found)
        return [edit for edit, _ in found]

    def source_edits(self, path: str) -> list[CommitEdit]:
        def is_it(change: FileChange) -> bool:
            has_name = change.path.startswith("aten/") and PurePosixPath(change.path).name == path
            return has_name or change.path == path

        return list(dict.fromkeys(edit for edit, _ in self._find(is_it)))

    def read(self, sha: str, name: str) -> bytes | None:
        change = self._versions[sha, name]
        return self._git.contents([change])[change.path]

    def changed(self, edit: CommitEdit) -> dict[str, str | None]:
        changes = self._tree.steps[self._steps[edit]]
        names = {n: c for c in changes if (n := self._tree.installed_as(c)) and n.endswith(".py")}
        self._fetch([(edit, change) for change in names.values()])
        return dict.fromkeys(names)

    def branch(self, edit: CommitEdit) -> Branch:
        return self._path.branch(self._steps[edit])

    def known_commits(self) -> list[Commit]:
        fork, commits = self._path.old_branch_point, self._path.commits
        return commits[:fork][::-1] + commits[fork:]

    def _find(self, wanted: Callable[[FileChange], bool]) -> list[tuple[CommitEdit, FileChange]]:
        changes = self._tree.steps
        return [(edit, c) for edit, step in self._steps.items() for c in changes[step] if wanted(c)]

    def _fetch(self, found: list[tuple[CommitEdit, FileChange]]) -> None:
        for edit, change in found:
            name = self._tree.installed_as(change) or ""
            self._versions |= {(edit.before, name): change.reversed, (edit.after, name): change}
        self._git.fetch_blobs(blob for _, change in found for blob in (change.old, change.new))
