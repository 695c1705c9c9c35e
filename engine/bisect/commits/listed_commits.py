"""The commit rung with no clone, which counts and lists the commits but cannot test them."""

from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.commits.rung import SAME_SOURCE, CommitFindings
from torchbisect.engine.bisect.commits.suspects import MOST_SUSPECTS, suspect_of
from torchbisect.engine.history.github import GitHub
from torchbisect.engine.history.github_range import GitHubRange
from torchbisect.engine.history.sources import commit_of


class ListedCommits:
    def __init__(self, runs: BuildRuns, build_range: BuildRange, github: GitHub) -> None:
        self._build_range, self._page = build_range, github.page
        ends = (runs.conditions(end).build for end in (build_range.old, build_range.new))
        self._files = GitHubRange(github, *(commit_of(github, end) for end in ends))
        self.count = self._files.count

    def files(self) -> GitHubRange:
        return self._files

    def search(self) -> CommitFindings:
        files, old, new = self._files, self._build_range.old, self._build_range.new
        shas = {old: files.old.sha, new: files.new.sha}
        found = CommitFindings(self._build_range, {old: 0, new: files.count}, shas, files.count)
        if not files.count:
            found.notes.append(SAME_SOURCE)
        elif files.count <= MOST_SUSPECTS:
            found.suspects = [suspect_of(edit, files, self._page) for edit in files.all_edits()]
            found.count = len(found.suspects)
        return found
