"""Choose the bisections of a triage. One that finds nothing leads to the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.one_build.opening import bad_version
from torchbisect.engine.bisect.one_build.sides import NoSuchSideError
from torchbisect.engine.bisect.request import REFERENCES, Request
from torchbisect.engine.bisect.run import stored_or_new_bisection
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.triage.survey import Ends
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.versions import select_versions, stands_for
from torchbisect.runners.common.errors import TorchbisectError

Value = TypeVar("Value")


class Search:
    def __init__(self, session: Session, command: Command, notes: list[str]) -> None:
        """Each bisection is reported to the session as it grows."""
        self._session, self._command, self._notes = session, command, notes

    def between(self, ends: Ends) -> Bisection:
        request, bad = self._command.request, str(ends.bad)
        if ends.good:
            return self._bisect(request.model_copy(update={"good": str(ends.good), "bad": bad}))
        sides = self._bisect_one_build(bad) if ends.check in ("exit", "output") else None
        if sides and sides.changes:
            return sides
        return self._bisect(request.model_copy(update={"bad": bad, "torch": bad}))

    def anywhere(self) -> Bisection:
        """Search where no single run shows the symptom, or where the user has named the ends."""
        request, catalog = self._command.request, self._session.pipeline.catalog
        if request.reference:
            return self._bisect(request)
        if len(self._session.options.existing) == 1:
            only = str(bad_version(request, catalog))
            sides = self._bisect_one_build(only)
            if sides and (sides.changes or not sides.shows_a_bug):
                return sides
            return self._bisect(request.model_copy(update={"bad": only}))
        found = self._bisect_as_reported() or self._bisect(request)
        found = self._bisect_living_bug(found) or found
        version = _build_to_compare_with_itself(found, self._command.guess)
        sides = self._bisect_one_build(version) if version else None
        if sides and sides.changes:
            self._notes.append(_why_one_build(found))
            return sides
        return found

    def _bisect_one_build(self, version: str) -> Bisection | None:
        """Compare the build with its eager mode, and then with the CPU. None if it has neither."""
        found = None
        for reference in REFERENCES:
            ends = self._command.request.model_copy(update={"good": reference, "bad": version})
            try:
                found = self._bisect(ends)
            except NoSuchSideError:
                continue
            except TorchbisectError as error:
                self._notes.append(f"{version} was not compared with itself: {error}")
            if found and found.changes:
                break
        return found

    def _bisect_as_reported(self) -> Bisection | None:
        guess = self._command.guess
        if guess is None:
            return None
        found = attempt(
            self._notes, "The report's versions could not be used", lambda: self._bisect(guess)
        )
        if found is None or found.changes or not guess.bad:
            return found
        if guess.good:
            self._notes.append(
                f"Contrary to the report, the repro acts alike on {guess.good} and {guess.bad}."
            )
            return None
        # No older release is better, so it is an old bug, which may have been fixed since.
        newest = select_versions(guess.torch or "all", self._session.pipeline.catalog)[-1]
        if any(Version(each.version) >= newest for each in found.tested):
            return found
        forward = guess.model_copy(update={"good": str(newest)})
        fix = attempt(self._notes, "No fix was looked for", lambda: self._bisect(forward))
        return fix if fix and fix.changes else found

    def _bisect_living_bug(self, found: Bisection) -> Bisection | None:
        """Go on to the bug of the newest build, if the one that was found is an older one."""
        asked, judged = self._command.request, found.judged
        if asked.good or asked.bad or asked.match or not found.changes:
            return None
        last_pass = max((v for v in judged if judged[v] is Verdict.GOOD), default=None)
        is_over = last_pass and last_pass >= Version(found.changes[0].releases[1].version)
        if not is_over or found.newest_verdict is Verdict.GOOD:
            return None
        request = asked.model_copy(update={"good": str(last_pass), "bad": str(max(judged))})
        living = attempt(
            self._notes, "The newest bug was not followed", lambda: self._bisect(request)
        )
        if not (living and living.changes):
            return None
        self._notes.append(
            f"The repro also shows a bug before {last_pass}, where it works. "
            f"This answer is about the one that {max(judged)} has."
        )
        return living

    def _bisect(self, request: Request) -> Bisection:
        command = replace(self._command.step(request), looks_for_fix_first=True)
        return stored_or_new_bisection(self._session, command)


def attempt(notes: list[str], what: str, step: Callable[[], Value]) -> Value | None:
    """A step that fails leaves a note, and does not stop the triage."""
    try:
        return step()
    except TorchbisectError as error:
        notes.append(f"{what}: {str(error).removesuffix('.')}.")
        return None


def newest_if_all_fail(found: Bisection) -> str | None:
    ran = [each for each in found.tested if each.outcome.is_evidence]
    all_fail = ran and all(each.outcome.is_failure and not each.is_flaky for each in ran)
    return ran[-1].version if all_fail and not found.request.reference else None


def _build_to_compare_with_itself(found: Bisection, guess: Request | None) -> str | None:
    """Return a release that may have a bug, if no other release is known to be good."""
    if found.package != "torch" or found.stopped:
        return None
    ran = [each.version for each in found.tested if each.outcome.is_evidence]
    if failing := newest_if_all_fail(found):
        return failing
    if found.changes:  # of two outputs, the older one may be the wrong one
        is_unjudged = found.check == "output" and not (found.request.good or found.request.bad)
        return found.changes[0].releases[0].version if is_unjudged else None
    named = found.request.bad or (guess.bad if guess else None)
    return next((each for each in ran[::-1] if stands_for(named, each)), ran[-1] if ran else None)


def _why_one_build(found: Bisection) -> str:
    versions = ", ".join(each.version for each in found.tested if each.outcome.is_evidence)
    return f"No older release is good, so one was compared with itself. It ran on {versions}."
