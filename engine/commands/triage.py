"""The command `triage`. A step that finds nothing does not stop the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from torchbisect.engine.answers.bug_template import Failing, issue_title, render_issue
from torchbisect.engine.answers.reply import render_reply
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.one_build.later import later_releases, look_for_fix
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.stored import new_bisection, save
from torchbisect.engine.checks.choice import check_options
from torchbisect.engine.commands.answering import answering, known_bisection
from torchbisect.engine.commands.shrink import shrink_step
from torchbisect.engine.commands.versions_section import collect_env, versions_text
from torchbisect.engine.commands.workaround import workaround_step
from torchbisect.engine.inputs.reports.good_and_bad import Ends
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.inputs.reports.symptom import Symptom
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.triage.looking import Looker
from torchbisect.engine.triage.reading import WheelReading
from torchbisect.engine.triage.search import Search, attempt, newest_if_all_fail
from torchbisect.engine.triage.sightings import Sightings
from torchbisect.engine.triage.survey import Survey
from torchbisect.engine.trials.recording import within_time_limit
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.runners.common.logins import mask_logins
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Result


def triage(session: Session, command: Command) -> Triage:
    answer = Triage(
        repro=command.repro.name,
        bisection=new_bisection(command.step(command.request), session.options),
        shrunk=None,
        workarounds=[],
        title="",
        markdown="",
    )
    with (
        within_time_limit(session, answer),
        answering(session, "triage", command, answer) as report,
    ):
        _Triager(session, command, answer, report).run()
    return answer


class _Triager:
    def __init__(
        self, session: Session, command: Command, answer: Triage, report: Callable[[], None]
    ) -> None:
        self._session = session
        self._command = command
        self._answer = answer
        self._report = report
        self._said = ""  # the release that was found before the verdict
        self._is_verdict_final = False  # whatever the bisection finds
        self._sightings = Sightings(_as_it_counts(session.options, command))

    def run(self) -> None:
        answer, report = self._answer, self._command.report
        answer.reported = report and report.for_answer()
        if report and report.lacks:
            self._read_wheels(report)
            return
        found = known_bisection(self._session, self._command)
        if found or not report or self._command.request.package != "torch":
            self._explain(found or self._search().anywhere())
        else:
            self._reproduce()

    def _read_wheels(self, report: Reported) -> None:
        session, answer = self._session, self._answer
        answer.symptom = self._sightings.symptom(
            session.store, self._command.repro, answer.bisection
        )
        if not session.options.existing:
            reading = WheelReading(session, self._command, report)
            attempt(
                answer.notes, "The wheels were not read", lambda: reading.fill(answer.bisection)
            )
        answer.bisection.status, answer.bisection.resume = "done", None
        answer.verdict = "no_repro"
        answer.reply = mask_logins(render_reply(answer))

    def _reproduce(self) -> None:
        answer, sightings = self._answer, self._sightings
        looker = Looker(self._session, self._command, sightings)
        survey = Survey(looker, sightings, self._command.request)
        try:
            ends = survey.run()
        finally:
            self._command, answer.mended = replace(self._command, repro=looker.repro), looker.mended
            step = self._command.step(self._command.request)
            answer.bisection = new_bisection(step, self._session.options)
            answer.symptom = sightings.symptom(self._session.store, looker.repro, answer.bisection)
        self._report()
        if survey.is_conclusive:
            looker.fill(answer.bisection)
            self._explain(answer.bisection)
            return
        if ends and ends.good is None:
            looker.fill(answer.bisection)
            self._judge(answer.bisection)
            self._is_verdict_final = True
            self._write_issue()
        with self._checking(survey.check):
            self._explain(self._search().between(ends) if ends else self._search().anywhere())

    @contextmanager
    def _checking(self, check: str) -> Iterator[None]:
        """The symptom chooses the check, unless the user has."""
        options = self._session.options
        if check == "auto" or _names_the_bug(options, self._command):
            yield
            return
        with self._session.with_options(
            replace(options, check=check), [self._command.repro]
        ) as self._session:
            yield

    def _search(self) -> Search:
        session = self._session.handling_findings(self._take_bisection)
        return Search(session, self._command, self._answer.notes)

    def _explain(self, found: Bisection) -> None:
        session, answer = self._session, self._answer
        if found.changes and found.request.reference:
            look_for_fix(session, self._command.repro, found)
            save(session, self._command.repro, found)
        self._judge(found)
        answer.stopped = found.stopped
        if not answer.is_reproduced:
            answer.title = answer.markdown = ""
            answer.reply = mask_logins(render_reply(answer))
            return
        if found.changes:
            self._write_issue()
        if self._command.verdict_only:
            answer.tried_workarounds = False
        elif ends := request_for_ends(found):
            self._shrink(ends)
            self._find_workarounds(ends)
        elif (failing := newest_if_all_fail(found)) and found.package == "torch":
            self._shrink(found.request.model_copy(update={"good": None, "bad": failing}))
        self._write_issue(describes_machine=True)

    def _judge(self, found: Bisection) -> None:
        answer = self._answer
        answer.bisection = found
        answer.symptom = self._sightings.symptom(self._session.store, self._command.repro, found)
        answer.verdict = answer.symptom.verdict

    def _take_bisection(self, found: object) -> None:
        assert isinstance(found, Bisection)
        answer = self._answer
        if self._is_verdict_final and not found.changes:
            return
        answer.bisection, answer.verdict = found, answer.verdict if self._is_verdict_final else None
        # Another search may follow one with no change, and the verdict needs the later releases.
        if not found.changes or (found.request.reference and later_releases(self._session, found)):
            return
        if found.awaits_fix:
            if found.summary != self._said:
                self._said = found.summary
                self._session.progress.say(found.summary)
            self._report()
            return
        self._judge(found)
        if answer.is_reproduced:
            self._write_issue()
        else:
            answer.verdict = None

    def _shrink(self, ends: Request) -> None:
        answer = self._answer

        def is_about_it(found: Shrunk) -> bool:
            matcher, changes = self._sightings.matcher, answer.bisection.changes
            return not (changes and matcher.has_matched) or matcher.is_kept_by(
                found.log, changes[0]
            )

        def take(found: object) -> None:
            if isinstance(found, Shrunk) and found.source and is_about_it(found):
                answer.shrunk = found
                self._report()

        session, command = self._session.handling_findings(take), self._command.step(ends)
        answer.shrunk = attempt(
            answer.notes, "It was not shrunk", lambda: shrink_step(session, command)
        )
        if answer.shrunk and not is_about_it(answer.shrunk):
            answer.shrunk = None
            answer.notes.append("The small repro was dropped, since it lost the report's symptom.")
        if answer.shrunk:
            answer.notes += answer.shrunk.notes
            answer.stopped = answer.stopped or answer.shrunk.stopped
            self._write_issue()

    def _find_workarounds(self, ends: Request) -> None:
        answer = self._answer

        def take(found: object) -> None:
            if isinstance(found, Workarounds) and found.workarounds != answer.workarounds:
                answer.workarounds = found.workarounds
                self._write_issue()

        session = self._session.handling_findings(take)
        command = replace(self._command.step(ends), bisection_id=answer.bisection.id)
        found = attempt(
            answer.notes, "No workaround was tried", lambda: workaround_step(session, command)
        )
        answer.tried_workarounds = bool(found and not found.fault)
        if found:
            answer.notes += [note for note in found.notes if note not in answer.bisection.notes]
            answer.stopped = answer.stopped or found.stopped

    def _write_issue(self, *, describes_machine: bool = False) -> None:
        """Describing the machine takes a run, so that is left for the end."""
        answer, failing = self._answer, Failing("", "", "")
        if result := _failing_result(self._session, answer):
            conditions, summary = result.conditions, ""
            if describes_machine:
                summary = collect_env(self._session.pipeline, conditions, self._command.repro.trust)
            failing = Failing(conditions.build.name, result.log, versions_text(conditions, summary))
        answer.title = issue_title(answer)
        answer.markdown = mask_logins(render_issue(answer, failing))
        answer.reply = mask_logins(render_reply(answer)) if answer.verdict == "fixed" else ""
        self._report()


def _names_the_bug(options: RunOptions, command: Command) -> bool:
    asked = check_options(options, command.repro.header).name not in (None, "auto")
    return asked or command.request.match is not None or command.request.any_failure


def _as_it_counts(options: RunOptions, command: Command) -> Reported | None:
    """What the user asks for takes the place of the report's symptom."""
    is_overruled = (
        _names_the_bug(options, command)
        and check_options(options, command.repro.header).name != "exit"
    )
    if command.report and is_overruled:
        return command.report.model_copy(update={"symptom": Symptom()})
    return command.report


def guess_from(ends: Ends, request: Request) -> Request | None:
    """The request with the versions that a report names, unless the user has named any."""
    is_open = request.package == "torch" and not (request.good or request.bad)
    return request.model_copy(update=asdict(ends)) if is_open and ends != Ends() else None


def with_any_check(options: RunOptions, repro: Repro, request: Request) -> RunOptions:
    """Most reports do not exit non-zero, so every check is tried unless one is asked for."""
    is_asked = check_options(options, repro.header).name or request.match or request.any_failure
    return options if is_asked or (request.good and request.bad) else replace(options, check="auto")


def request_for_ends(bisection: Bisection) -> Request | None:
    """The request about the two releases around the first change."""
    if not bisection.changes:
        return None
    change = bisection.changes[0]
    old, new = (each.version for each in change.releases)
    good, bad = (old, new) if change.bug_is_new else (new, old)
    return bisection.request.model_copy(update={"good": good, "bad": bad})


def _failing_result(session: Session, answer: Triage) -> Result | None:
    """Return the result of a build that has the bug."""
    ends, tested = request_for_ends(answer.bisection), answer.bisection.tested
    having = [ends.bad] if ends else answer.symptom.versions("yes")
    shown = [each for each in tested if each.version in having] or tested
    return session.store.result(shown[-1].result_id) if shown else None
