"""`triage` from a repro to its report. A step that finds nothing does not stop the others."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar

from packaging.version import Version

from torchbisect.engine.answers.bug_template import Failing, issue_title, render_issue
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.checks.choice import check_options
from torchbisect.engine.commands.versions_section import collect_env
from torchbisect.engine.inputs.reports.good_and_bad import Ends
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.shrink.run import run_shrink
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround.run import Bisect, run_workaround
from torchbisect.runners.builds.versions import select_versions
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.common.logins import mask_logins
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro

Value = TypeVar("Value")


def run_triage(
    session: Session,
    repro: Repro,
    request: Request,
    bisect: Bisect,
    guess: Request | None = None,
    bisection: Bisection | None = None,
) -> Triage:
    """`guess` has the versions that a report names, and is tried first."""
    notes: list[str] = []

    def attempt(what: str, step: Callable[[], Value]) -> Value | None:
        try:
            return step()
        except TorchbisectError as error:
            notes.append(f"{what}: {str(error).removesuffix('.')}.")
            return None

    if guess and not bisection:
        bisection = attempt("The report's versions could not be used", lambda: bisect(guess))
        if bisection and not bisection.changes and guess.good and guess.bad:
            notes.append(f"It does not differ between {guess.good} and {guess.bad}, as reported.")
            bisection = None
        elif bisection and not bisection.changes and guess.bad:
            # No older release is better, so it is an old bug, which may have been fixed since.
            newest = str(select_versions(guess.torch or "all", session.pipeline.catalog)[-1])
            if all(Version(each.version) < Version(newest) for each in bisection.tested):
                forward = guess.model_copy(update={"good": newest})
                fix = attempt("No fix was looked for", lambda: bisect(forward))
                bisection = fix if fix and fix.changes else bisection
    found = bisection or bisect(request)
    if found.check == "output" and found.changes and not (found.request.good or found.request.bad):
        notes.append("The older output was taken as right. If it is not, give --good and --bad.")
    shrunk, workarounds = None, None
    if ends := request_for_ends(found):
        shrunk = attempt("It was not shrunk", lambda: run_shrink(session, repro, ends))
        workarounds = attempt(
            "No workaround was tried",
            lambda: run_workaround(session, repro, ends, bisect, found),
        )
    notes += [note for each in (shrunk, workarounds) if each for note in each.notes]
    offered = workarounds.workarounds if workarounds else []
    failing = _failing(session, found, repro.trust)
    return Triage(
        repro=repro.name,
        bisection=found,
        shrunk=shrunk,
        workarounds=offered,
        title=issue_title(found),
        markdown=mask_logins(render_issue(found, shrunk, offered, failing)),
        notes=notes,
    )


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
    for change in bisection.changes[:1]:
        ends = [each.version for each in change.releases]
        good, bad = ends if change.bug_is_new else ends[::-1]
        return bisection.request.model_copy(update={"good": good, "bad": bad})
    return None


def _failing(session: Session, bisection: Bisection, trust: Trust) -> Failing:
    """The log and the environment of a build that has the bug, or else of the newest one."""
    ends, tested = request_for_ends(bisection), bisection.tested
    shown = [each for each in tested if ends and each.version == ends.bad]
    shown = shown or [each for each in tested if each.verdict is Verdict.BAD] or tested
    newest = max(shown, key=lambda each: Version(each.version), default=None)
    result = newest and session.store.result(newest.result_id)
    if not (newest and result):
        return Failing("", "", "")
    return Failing(
        newest.version, result.log, collect_env(session.pipeline, result.conditions, trust)
    )
