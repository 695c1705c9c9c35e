"""The commit rung: test the commits between two builds, and list the suspects."""

from dataclasses import dataclass, field, replace

from torchbisect.engine.bisect.build_range import BuildRange, narrow
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.causes import Suspect
from torchbisect.engine.bisect.commits.clone_range import CloneRange
from torchbisect.engine.bisect.commits.source_builds import compiled
from torchbisect.engine.bisect.commits.source_tree import SourceTree
from torchbisect.engine.bisect.commits.suspects import MOST_SUSPECTS, suspect_of
from torchbisect.engine.history.commit_path import find_path
from torchbisect.engine.history.git import GitHistory
from torchbisect.engine.history.sources import Repository, commit_of
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.builds.build import BuildRef

SAME_SOURCE = (
    "The source is the same at both ends: "
    "the cause lies in how the wheels were built, or in a dependency."
)


@dataclass
class CommitFindings:
    build_range: BuildRange
    positions: dict[BuildRef, int]  # on the path
    shas: dict[BuildRef, str] = field(default_factory=dict)
    count: int = 0
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class CommitRung:
    def __init__(
        self,
        runs: BuildRuns,
        build_range: BuildRange,
        repository: Repository,
        history: GitHistory,
        *,
        steady: bool,
    ) -> None:
        self._runs = runs
        self._repository = repository
        self._history = history
        self._steady = steady
        self._old, new = (
            runs.deciding_result(end).conditions.build for end in (build_range.old, build_range.new)
        )
        self._path = find_path(history, commit_of(history, self._old), commit_of(history, new))
        self._found = CommitFindings(
            build_range, {build_range.old: 0, build_range.new: len(self._path.commits) - 1}
        )
        self._tree = SourceTree(history, self._path, new)

    @property
    def count(self) -> int:
        first, last = self._ends()
        return last - first

    def search(self) -> CommitFindings:
        self._search_overlays(self._tree)
        if self._runs.pipeline.options.build and self.count > 1:
            self._search_source_builds(self._tree)
        self._describe()
        return self._found

    def files(self) -> CloneRange:
        """The history between the two closest builds that differ."""
        positions, (old, new) = self._found.positions, self._found.build_range.pair
        first, last = self._ends()
        steps = range(positions.get(old, first) + 1, positions.get(new, last) + 1)
        return CloneRange(self._history, self._path, self._tree, steps)

    def _ends(self) -> tuple[int, int]:
        found = self._found
        return found.positions[found.build_range.old], found.positions[found.build_range.new]

    def _search_overlays(self, tree: SourceTree) -> None:
        build_range, (first, last) = self._found.build_range, self._ends()
        wheels = [(first, build_range.old), (last, build_range.new)]
        line = {position: tree.overlaid(position, wheels) for position in range(first + 1, last)}
        # Also overlay the new commit on the old wheel. Otherwise that commit would be blamed for
        # every other difference between the two wheels.
        if last > first:
            line[last] = tree.overlaid(last, [(first, build_range.old)])
        self._narrow(build_range, line)

    def _search_source_builds(self, tree: SourceTree) -> None:
        """Search source builds, compiling once for each state of the native code that is tested."""
        first, last = self._ends()
        firsts = {tree.native_states[p]: p for p in range(last, first - 1, -1)}
        wheels = [
            (
                p,
                compiled(
                    self._runs,
                    self._repository,
                    self._history,
                    self._path.commits[p].sha,
                    self._old,
                ),
            )
            for p in firsts.values()
        ]
        line = {position: tree.overlaid(position, wheels) for position in range(first, last + 1)}
        old, new = line.pop(first), line.pop(last)
        assert old
        assert new
        build_range = replace(self._found.build_range, old=old, new=new, hidden_at=None)
        # A source build is configured differently from a wheel, so first check that it shows the
        # same change.
        for end in (old, new):
            result = self._runs.deciding_result(end)
            for _ in range(15 if build_range.flaky and end is build_range.bug else 0):
                is_good = self._runs.check.verdict(result) is Verdict.GOOD
                result = self._runs.run(end) if is_good else result
            self._found.positions[end] = first if end is old else last
            if build_range.check.verdict(result) is not (
                Verdict.BAD if end is build_range.bug else Verdict.GOOD
            ):
                reason = result.signature or "it passes"
                self._found.notes.append(
                    f"Built from source, {end.name} does not do what it did before: {reason}"
                )
                return
        self._narrow(build_range, line)

    def _narrow(self, build_range: BuildRange, line: dict[int, BuildRef | None]) -> None:
        found, path = self._found, self._path
        found.positions |= {build: position for position, build in line.items() if build}
        if not any(line.values()) and build_range is found.build_range:
            return
        forks = [line.get(path.old_branch_point), line.get(path.new_branch_point)]
        narrowed = narrow(
            self._runs, build_range, list(line.values()), steady=self._steady, checkpoints=forks
        )
        if narrowed is None:
            found.notes.append("More runs contradict the ends of the range, so it stays as it was.")
        else:
            found.build_range = narrowed

    def _describe(self) -> None:
        found, path, tree = self._found, self._path, self._tree
        found.shas = {
            build: path.commits[position].sha for build, position in found.positions.items()
        }
        first, last = self._ends()
        steps = list(range(first + 1, last + 1))
        found.count = len(steps)
        if not steps:
            found.notes.append(SAME_SOURCE)
        elif len(steps) > 1:
            states = tree.native_states
            if states[first] != states[last] and not self._runs.pipeline.options.build:
                found.notes.append("Native code differs within the range: --build compiles it.")
            steps.sort(key=lambda step: not tree.has_effect(step))
        if len(steps) <= MOST_SUSPECTS:
            files = CloneRange(self._history, path, tree, range(first + 1, last + 1))
            page = self._repository.page
            found.suspects = [suspect_of(files.edit(step), files, page) for step in steps]
        if steps and last <= path.old_branch_point:
            found.notes.append("The old release's branch took a commit that the new build lacks.")
