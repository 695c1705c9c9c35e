"""The path through history from one build to another.

Releases are on branches, so the path goes down the old branch to its branch point, along main, and
up the new branch. Each step down removes a commit, and each step up adds one.
"""

from dataclasses import dataclass

from torchbisect.engine.history.commit import Commit, HistoryError
from torchbisect.engine.history.file_history import Branch
from torchbisect.engine.history.git import GitHistory


@dataclass(frozen=True)
class CommitPath:
    commits: list[Commit]  # the first is the old build's, and the last the new one's
    old_branch_point: int
    new_branch_point: int

    def cause(self, step: int) -> Commit:
        """Return the commit that makes position `step` differ from the one before it."""
        return self.commits[step - 1 if step <= self.old_branch_point else step]

    def branch(self, step: int) -> Branch:
        if step <= self.old_branch_point:
            return "old release"
        return "main" if step <= self.new_branch_point else "new release"


def find_path(history: GitHistory, old: Commit, new: Commit) -> CommitPath:
    base = history.merge_base(old.sha, new.sha)
    fork = history.find(base) if base else None
    if fork is None:
        raise HistoryError(f"{old.sha[:9]} and {new.sha[:9]} have no common ancestor")
    down = history.between(fork.sha, old.sha)[::-1]
    commits = [*down, fork, *history.between(fork.sha, new.sha)]
    main = history.main()
    leaves_main = history.merge_base(main, new.sha) if main else new.sha
    places = (i for i, commit in enumerate(commits) if commit.sha == leaves_main and i >= len(down))
    return CommitPath(commits, len(down), next(places, len(down)))
