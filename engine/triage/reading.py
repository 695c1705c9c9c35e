"""The answer to a report with nothing to run: what torch's wheels say about its error."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, RungReport
from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.commits.attribution import Attribution
from torchbisect.engine.bisect.lines import report as line_report
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import Hunk, SourceFile
from torchbisect.engine.bisect.lines.suspects import find_suspects
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.releases.rung import OLDEST_TORCH
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.history.sources import Repository, open_github, torch_repository
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.triage.clues import Clue, clues_in
from torchbisect.engine.triage.wheel_search import Boundary, UnsureError, WheelSearch
from torchbisect.engine.trials.session import Session
from torchbisect.engine.trials.side import BAD, GOOD
from torchbisect.runners.builds.versions import select_versions, with_patches_between
from torchbisect.runners.builds.wheel_files import python_files
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.results.result import Outcome, Result

_MOST_CLUES = 3


class WheelReading:
    def __init__(self, session: Session, command: Command, report: Reported) -> None:
        self._session, self._command, self._report = session, command, report
        self._catalog = session.pipeline.indexes.catalog

    def fill(self, bisection: Bisection) -> None:
        clues = list(clues_in(self._report.symptom))[:_MOST_CLUES]
        if not clues:
            return
        searched = select_versions(
            self._command.request.torch or f">={OLDEST_TORCH}", self._catalog
        )
        releases = with_patches_between(searched, self._catalog)
        self._target = self._session.pipeline.planner.choose_target([], releases)
        named = Version(self._report.torch or self._report.bad or str(releases[-1]))
        reported = next((each for each in releases if each >= named), releases[-1])
        bisection.conclusion = (
            f"The Python files of torch {releases[0]} to {releases[-1]} do not tell where it began."
        )
        for clue in clues:
            with suppress(UnsureError):
                search = WheelSearch(clue, self._read)
                if boundary := search.boundary(releases, reported):
                    self._explain(bisection, clue, boundary)
                    return
                if clue.means_the_bug and (place := search.places.get(releases[0])):
                    bisection.conclusion = f"Even torch {releases[0]} has {clue}, in {place.file}."

    def _read(self, release: Version, names: Sequence[str]) -> Mapping[str, bytes]:
        wheel = self._catalog.build(release, self._target).wheel
        if wheel is None:
            raise UnsureError
        with self._session.progress.step(f"read the wheel of torch {release}"):
            return python_files(self._session.pipeline.indexes.web, wheel, names)

    def _explain(self, bisection: Bisection, clue: Clue, found: Boundary) -> None:
        session, request = self._session, self._command.request
        bug_is_new = found.is_in_new == clue.means_the_bug
        what = "brought" if found.is_in_new else "removed"
        bisection.conclusion = (
            f"torch {found.new} {what} {clue}. That was read in the wheels, and nothing was run."
        )
        hunks = self._hunks(found)
        ladder = LadderRecorder([], lambda: None, session.progress)
        fixed = FixedInputs(self._target)
        with BuildRuns(session, self._command.repro, fixed, EXIT, session.started, ladder) as runs:
            old, new = (self._catalog.build_ref(v, self._target) for v in (found.old, found.new))
            for build in (old, new):
                reason = "only its wheel was read"
                runs.settle(build, Result(runs.conditions(build), Outcome.SKIP, reason=reason))
            ends = [runs.tested(old), runs.tested(new)]
            rung = RungReport(
                rung="release", status="done", before=old.name, after=new.name, tested=ends
            )
            change = FoundChange(
                direction=Direction.REGRESSION if bug_is_new else Direction.FIX,
                before=ends[0],
                after=ends[1],
                last_pass=None,
                compare_url=None,
                pin=None,
                confidence=0,
                bug_is_new=bug_is_new,
                is_read=True,
                lines=line_report.lines(hunks, ()),
                rungs=[rung],
            )
            bisection.changes = [change]
            if not hunks:
                return
            settings = session.pipeline.settings
            location = request.repo or settings.repositories.get("torch")
            repository = Repository.at(location, torch_repository(settings))
            history = Attribution(
                runs, request, repository, open_github(repository, session.pipeline)
            )
            build_range = BuildRange(old, new, bug_is_new, EXIT)
            history.open_history(build_range)
            history.blame(build_range, "those lines", partial(find_suspects, None, tuple(hunks)))
            change.pull_request = history.pull_request([found.new])
            change.suspects, change.commits = history.suspects, history.count
            change.unread, bisection.notes = history.unread, history.notes

    def _hunks(self, found: Boundary) -> list[Hunk]:
        name, side = found.place.file, BAD if found.is_in_new else GOOD
        texts = (self._read(release, [name]).get(name) for release in (found.old, found.new))
        old, new = map(SourceFile.decode, texts)
        return [
            each for each in diff((name, name), old, new) if found.place.line in each.span(side)
        ]
