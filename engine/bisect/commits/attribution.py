"""From one change's range, lines or operator to its commits and its pull request."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from packaging.version import Version

from torchbisect.engine.bisect.build_range import BuildRange, RungSkippedError
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.causes import PullRequest, Suspect
from torchbisect.engine.bisect.commits import pull_request
from torchbisect.engine.bisect.commits.rung import SAME_SOURCE, CommitFindings, CommitRung
from torchbisect.engine.bisect.commits.suspects import MOST_SUSPECTS, suspect_of
from torchbisect.engine.bisect.request import RUNGS, Request
from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.file_history import FileHistory
from torchbisect.engine.history.github import GitHub
from torchbisect.engine.history.github_range import GitHubRange
from torchbisect.engine.history.github_requests import GitHubError, GitHubFaultError
from torchbisect.engine.history.sources import Repository, commit_of, open_clone
from torchbisect.runners.builds.installed import image_of

# A `Blame` gets the history and the repository's page, and yields its suspects so far, best first.
Blame = Callable[[FileHistory, str | None], Iterator[list[Suspect]]]


class ListedCommits:
    """The commit rung with no clone, which counts and lists the commits but cannot test them."""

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


class Attribution:
    def __init__(
        self, runs: BuildRuns, request: Request, repository: Repository, github: GitHub | None
    ) -> None:
        self._runs = runs
        self._request = request
        self._repository = repository
        self._github = github
        self._commits: CommitRung | ListedCommits | None = None
        self.count: int | None = None
        self.suspects: list[Suspect] = []
        self.notes: list[str] = []
        self.unread: list[str] = []  # what GitHub did not answer, and why

    def search_commits(self, build_range: BuildRange) -> CommitFindings:
        """The commit rung. Raises HistoryError."""
        try:
            self._commits = self._open(build_range)
            found = self._commits.search()
        except GitHubError as error:
            self.unread.append(f"The commits between the two builds could not be read. {error}")
            raise
        old, new = (image_of(self._runs.conditions(end).build) for end in found.build_range.pair)
        if found.count == 1 and old != new:
            self._commits = None
            raise RungSkippedError(
                f"one commit is left ({found.suspects[0].commit[:9]}), and no run can tell it "
                "apart from the other differences between the images"
            )
        self.count, self.suspects = found.count, found.suspects
        self.notes += found.notes
        return found

    def open_history(self, build_range: BuildRange) -> None:
        """Make `blame` possible where no commit is to be run."""
        with self._reading("The history"):
            self._commits = self._open(build_range)

    def blame(self, build_range: BuildRange, what: str, find: Blame) -> None:
        """Put the commits that changed `what` first. With `--skip commit`, that needs `--repo`."""
        first: list[Suspect] = []
        with self._reading(f"The history of {what}"):
            if "commit" in self._request.skip and self._request.repo:
                self._commits = self._commits or self._open(build_range)
            if self._commits is None:
                return
            self.count = self._commits.count if self.count is None else self.count
            with self._runs.pipeline.progress.step(f"look for the commits that changed {what}"):
                for so_far in find(self._commits.files(), self._repository.page):
                    first = so_far
            if self.count and not first:
                self.notes.append(f"No commit of the range was found that changed {what}.")
        writers = [each for each in self.suspects if each.wrote_lines]
        ranked: dict[str, Suspect] = {}
        for suspect in [*writers, *first, *self.suspects]:
            ranked.setdefault(suspect.commit, suspect)
        self.suspects = list(ranked.values())

    def pull_request(self, releases: Sequence[Version]) -> PullRequest | None:
        """`releases` are those whose notes may name it."""
        github, suspect = self._github, next(iter(self.suspects), None)
        certainty = suspect and pull_request.certainty_of(suspect, self.count)
        if not (suspect and certainty):
            if isinstance(self._commits, ListedCommits) and self.count:
                clone = f"--repo {self._repository.page}"
                self.notes.append(f"No commit was tested. That needs a clone, which {clone} makes.")
            return None
        with self._reading(f"The pull request of {suspect.commit[:9]}"):
            if github:
                pull_request.find_number(suspect, github)
        pull = pull_request.pull_request_of(suspect, certainty, self._repository.page)
        if pull and github:
            with self._reading(f"The page of #{pull.number}"):
                pull_request.add_details(pull, github)
            # The notes are about what a release has, and not about what it lacks.
            is_missing = pull.reverted or suspect.branch == "old release"
            with self._reading("The release notes"):
                pull_request.add_release_notes(
                    pull, suspect, () if is_missing else releases, github
                )
        return pull

    def _open(self, build_range: BuildRange) -> CommitRung | ListedCommits:
        runs, repository, github = self._runs, self._repository, self._github
        fault = None
        if github and not self._needs_clone(build_range):
            try:
                return ListedCommits(runs, build_range, github)
            except GitHubFaultError as error:
                fault = error
                runs.pipeline.progress.notice(f"{error} So the repository is cloned.")
        builds = [runs.conditions(end).build for end in (build_range.old, build_range.new)]
        try:
            clone = open_clone(repository, runs.pipeline, builds)
        except HistoryError as error:
            if fault:
                raise GitHubError(
                    f"{fault} A clone failed too: {error}. Name a local clone with --repo."
                ) from None
            if not github:
                raise
            runs.pipeline.progress.notice(f"Asking GitHub's API, since there is no clone: {error}")
            return ListedCommits(runs, build_range, github)
        return CommitRung(runs, build_range, repository, clone, steady=self._request.steady)

    def _needs_clone(self, build_range: BuildRange) -> bool:
        """Few commits of a compiled package can be tested, so its lines name the commit sooner."""
        request = self._request
        has_lines = RUNGS.index(request.until) >= RUNGS.index("lines") and not build_range.flaky
        is_asked = self._repository.is_named or self._runs.pipeline.options.build
        is_only_way = "lines" in request.skip or not has_lines
        return is_asked or is_only_way or self._runs.conditions(build_range.new).build.is_pure

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        """A fault ends the block, and loses nothing that was found."""
        try:
            yield
        except GitHubError as error:
            self.unread.append(f"{what} could not be read. {error}")
        except HistoryError as error:
            self.notes.append(f"{what} cannot be read: {error}")
