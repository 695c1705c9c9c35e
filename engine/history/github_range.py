"""The commits between two builds, read from GitHub file by file, with no clone.

Between two releases of torch, listing all commits would take 50 of an hour's 60 requests.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from torchbisect.engine.history.commit import Commit, HistoryError, line_of_descent
from torchbisect.engine.history.file_history import ROOTS, Branch, CommitEdit
from torchbisect.engine.history.github import GitHub
from torchbisect.engine.history.github_requests import GitHubFaultError


class GitHubRange:
    """The `FileHistory` that GitHub's API gives."""

    def __init__(self, github: GitHub, old: Commit, new: Commit) -> None:
        self._github = github
        self.old, self.new = old, new
        try:
            compared = github.compare(old.sha, new.sha)
        except GitHubFaultError as error:
            raise GitHubFaultError(
                f"{error} It could not compare {old.sha[:9]} and {new.sha[:9]}, which happens "
                "when they are far apart."
            ) from None
        if compared is None:
            raise HistoryError(f"{old.sha[:9]} and {new.sha[:9]} have no common ancestor")
        self._fork = compared.merge_base_commit.as_commit()
        self.count = compared.total_commits + compared.behind_by
        # A branch that was merged inside the range may have commits from before its start.
        oldest = [self._fork, *(each.as_commit() for each in compared.commits)]
        self._since = min((commit.date for commit in oldest if commit.date), default=None)
        self._known: dict[str, Commit] = {}
        self._root: str | None = None

    def all_edits(self) -> list[CommitEdit]:
        """Every step of the range, which takes a request for each hundred."""

        def line(base: Commit, head: Commit) -> list[Commit]:
            if head.sha == self._fork.sha:
                return []
            commits = {c.sha: c for c in self._github.commits_between(base.sha, head.sha)}
            parents = {sha: list(commit.parents) for sha, commit in commits.items()}
            return [commits[sha] for sha in line_of_descent(self._fork.sha, head.sha, parents)]

        return self._steps(line(self.new, self.old)[::-1], line(self.old, self.new))

    def edits(self, name: str) -> list[CommitEdit]:
        return self.source_edits(self._root_of(name) + name)

    def source_edits(self, path: str) -> list[CommitEdit]:
        github, fork = self._github, self._fork
        new = github.commits_of_file(self.new.sha, path, self._since)
        # `since` goes by date, so a listing may reach back past the branch point.
        may_be_shared = any(not (c.date and fork.date and c.date > fork.date) for c in new)
        was_picked = self.old.sha != fork.sha and (
            github.read(self.old.sha, path) != github.read(fork.sha, path)
        )
        is_needed = may_be_shared or was_picked
        old = github.commits_of_file(self.old.sha, path, self._since) if is_needed else []
        shared = {c.sha for c in old} & {c.sha for c in new}
        down, up = ([c for c in commits if c.sha not in shared] for commits in (old, new))
        return self._steps(down, up[::-1])

    def read(self, sha: str, name: str) -> bytes | None:
        return self._github.read(sha, self._root_of(name) + name)

    def changed(self, edit: CommitEdit) -> dict[str, str | None]:
        patches: dict[str, str | None] = {}
        for file in self._github.files_of(edit.commit.sha):
            # The patch of a renamed file does not show the lines that only moved.
            patches[file.filename] = None if file.previous_filename else file.patch
            if file.previous_filename:
                patches[file.previous_filename] = None
        root = self._root or ""
        return {
            path.removeprefix(root): patch
            for path, patch in patches.items()
            if path.startswith(root) and path.endswith(".py")
        }

    def branch(self, edit: CommitEdit) -> Branch:
        if edit.before == edit.commit.sha:
            return "old release"
        return "new release" if edit.commit.sha in self._not_on_main else "main"

    def known_commits(self) -> list[Commit]:
        commits = list(self._known.values())
        return sorted(commits, key=lambda commit: commit.date.timestamp() if commit.date else 0)

    @cached_property
    def _not_on_main(self) -> set[str]:
        with suppress(HistoryError):  # a suspect without its branch is better than none
            if main := self._github.default_branch():
                return {c.sha for c in self._github.commits_between(main, self.new.sha)}
        return set()

    def _steps(self, down: Sequence[Commit], up: Sequence[Commit]) -> list[CommitEdit]:
        """`down` is the old release's branch, newest first, and `up` the rest, oldest first."""
        self._known |= {commit.sha: commit for commit in [*reversed(down), *up]}
        removed = [CommitEdit(c, c.sha, c.parents[0]) for c in down if c.parents]
        return removed + [CommitEdit(c, c.parents[0], c.sha) for c in up if c.parents]

    def _root_of(self, name: str) -> str:
        if self._root is None:
            places = ((root, end) for root in ROOTS for end in (self.new, self.old))
            found = (r for r, end in places if self._github.read(end.sha, r + name) is not None)
            self._root = next(found, None)
        return self._root or ""
