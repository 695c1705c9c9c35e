"""The first line of a bisection's answer, in every format."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torchbisect.engine.bisect.causes import Operator
from torchbisect.engine.bisect.one_build.words import BAD_SIDE, GOOD_SIDE
from torchbisect.engine.bisect.request import Reference
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.checks.output.comparison import verb_of
from torchbisect.engine.checks.symptoms import SYMPTOMS
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.repro.repro import without_tag
from torchbisect.runners.results.result import Outcome

if TYPE_CHECKING:  # the answer's `summary` is this line
    from torchbisect.engine.bisect.answer import Bisection, FoundChange, MovedPackage, Tested

_WIDE_INTERVAL = 2  # its high end over its low end


def headline(bisection: Bisection) -> str:
    """Return the first line of the answer. Later rungs only add a caveat to its end."""
    repro = without_tag(bisection.repro)
    if any(change.is_read for change in bisection.changes):
        return bisection.conclusion
    is_narrowed = any(not change.other_bug for change in bisection.changes[:1])
    if len(bisection.packages) > 1 or (bisection.packages and not is_narrowed):
        moves = " together with ".join(map(_move, bisection.packages))
        return f"The difference in {repro} comes from {moves}.{_groups(bisection.packages)}"
    if bisection.changes:
        return change_headline(bisection, bisection.changes[0])
    if bisection.was_cut_short:
        return f"The bisection of {repro} stopped before it found a change."
    if bisection.status == "done":
        if sentence := _untestable_image(bisection):
            return f"{repro} could not be compared, since {sentence}"
        what = "difference" if bisection.request.reference else "change"
        return f"No {what} was found in {repro}. {bisection.conclusion}"
    state = "failed" if bisection.status == "failed" else f"is {bisection.status}"
    return f"The bisection of {repro} {state}. {bisection.conclusion}".strip()


def _untestable_image(bisection: Bisection) -> str | None:
    for each in bisection.tested:
        if each.image and not each.outcome.is_evidence:
            return f"it did not run in {each.image.name}: {str(each.signature).removesuffix('.')}."
    return None


def _places(first: Tested, second: Tested, package: str) -> list[str]:
    """Say where two builds ran. Images differ in more than torch, so they are what is named."""
    if first.image and second.image:
        return [f"in {image.name} (torch {image.torch})" for image in (first.image, second.image)]
    return [f"on {package} {first.version}", f"on {second.version}"]


def _move(package: MovedPackage) -> str:
    if package.before and package.after:
        return f"moving {package.name} from {package.before} to {package.after}"
    verb = "adding" if package.after else "removing"
    return f"{verb} {package.name} {package.after or package.before}"


def _groups(packages: list[MovedPackage]) -> str:
    groups = dict.fromkeys(
        " and ".join(sorted([each.name, *each.tied_to])) for each in packages if each.tied_to
    )
    return "".join(
        f" {group} could only be moved as a group, so any of them may be the cause."
        for group in groups
    )


def _moved_along(bisection: Bisection, change: FoundChange) -> list[str]:
    """The packages that moved with this one, and that no run has told apart from it."""
    package = change.package or bisection.package
    if bisection.packages:
        return next((each.tied_to for each in bisection.packages if each.name == package), [])
    return [] if package == "torch" else list(change.moved)


def change_headline(bisection: Bisection, change: FoundChange) -> str:
    """Name the two releases, since people install those. `Cause` has the narrower range."""
    if change.reference:
        return _one_build_headline(bisection, change, change.reference)
    if change.check != "exit":
        sentences = [_measured_headline(bisection, change)]
    else:
        sentences = [_exit_headline(bisection, change)]
        if (confidence := change.rungs[0].confidence) is not None:
            sure = math.floor(100 * min(confidence, 0.99))
            sentences.append(f"The repro is flaky, so that is {sure}% sure.")
        if change.other_bug:
            sentences.append("This is another bug than the one that was asked about.")
    if others := _moved_along(bisection, change):
        sentences.append(f"These moved with it, and may be the cause: {', '.join(others)}.")
    if caveat := stream_caveat(change.operators):
        sentences.append(caveat)
    return " ".join(sentences)


def _one_build_headline(bisection: Bisection, change: FoundChange, reference: Reference) -> str:
    repro, good, bad = _repro(bisection, change), GOOD_SIDE[reference], BAD_SIDE[reference]
    if change.check == "exit":
        what = f"fails {bad}, and works {good}"
    elif change.check == "output":
        what = f"gives other results {bad} than {good}"
    else:
        symptom = SYMPTOMS.get(change.check)
        how = symptom.differs if symptom else how_much(change.check, change.ratio)
        what = f"{how} {bad} than {good}"
    sentences = [f"On torch {change.bad.version}, {repro} {what}.", bisection.conclusion]
    if bisection.fixed:
        fix = bisection.fixed_in or bisection.newest[0].version
        sentences.insert(0, f"This bug is fixed in torch {fix}.")
    if change.flaky:
        sentences.append("That did not show in every run, so no cause is named.")
    return " ".join(filter(None, sentences))


def is_another_stream(operators: Sequence[Operator]) -> bool:
    """Whether other random numbers make the whole difference."""
    guilty = [each for each in operators if each.proof]
    is_whole = any(each.proof == "swap" for each in guilty)
    return is_whole and all(each.random_stream == "changed" for each in guilty)


def stream_caveat(operators: Sequence[Operator]) -> str | None:
    """Say so where a guilty operator draws random numbers. No run has compared distributions."""
    if changed := [each.name for each in operators if each.random_stream == "changed"]:
        start = "The difference" if is_another_stream(operators) else "Part of the difference"
        return (
            f"{start} is a changed random stream, which is not in itself a wrong result: "
            f"{' and '.join(changed)} draws other numbers from the same seed."
        )
    if possible := [each.name for each in operators if each.random_stream]:
        return (
            f"{' and '.join(possible)} draws random numbers, so the difference may be a changed "
            "random stream and not a wrong result."
        )
    return None


def _exit_headline(bisection: Bisection, change: FoundChange) -> str:
    before, after = change.releases
    package, repro = change.package or bisection.package, _repro(bisection, change)
    old, new = before.version, after.version
    in_old, in_new = _places(before, after, package)
    if Outcome.PASS not in (before.outcome, after.outcome):
        return f"{repro} fails {in_old} and {in_new}, but in different ways."
    is_fix = before.outcome is not Outcome.PASS
    was, now = ("fails", "works") if is_fix else ("works", "fails")
    if change.untested or before.kind is not Kind.RELEASE:  # a build between may be the one
        return f"{repro} {was} {in_old} and {now} {in_new}.{_gap(bisection, change)}"
    verb = "fixed" if is_fix else "broke"
    return f"{package} {new} {verb} {repro}. The release before it, {old}, {was}."


def _measured_headline(bisection: Bisection, change: FoundChange) -> str:
    before, after = change.releases
    package, repro = change.package or bisection.package, _repro(bisection, change)
    old, new = before.version, after.version
    than = " than ".join(_places(after, before, package))
    if symptom := SYMPTOMS.get(change.check):
        gap = _gap(bisection, change)
        return f"{repro} {symptom.differs} {than}.{gap}"
    if change.check != "output":
        how = how_much(change.check, change.ratio)
        caveats = _spread(change) + _gap(bisection, change)
        return f"{repro} {how} {than}.{caveats}"
    does = verb_of(change.difference)
    is_judged = bisection.request.good or bisection.request.bad
    are_neighbours = not (change.untested or before.kind is Kind.INSTALLED)
    if change.direction is Direction.CHANGED or not (are_neighbours and is_judged):
        gap = _gap(bisection, change)
        return f"{repro} {does} something else {than}.{gap}"
    verb, kind = ("changed", "good") if change.bug_is_new else ("fixed", "bad")
    last = f"The release before it, {old}, has the {kind} output."
    return f"{package} {new} {verb} what {repro} {does}. {last}"


def _repro(bisection: Bisection, change: FoundChange) -> str:
    return without_tag(change.repro or bisection.repro)


def _gap(bisection: Bisection, change: FoundChange) -> str:
    if any(each.runs and each.version in change.untested for each in bisection.tested):
        return " No release between them gave a usable result."
    return " The releases between them were not tested." if change.untested else ""


def _spread(change: FoundChange) -> str:
    """Give the interval of a ratio that may be far from the true one."""
    low, high = change.interval or (1, 1)
    if not 0 < _WIDE_INTERVAL * low < high:
        return ""
    if (change.ratio or 1) < 1:
        low, high = 1 / high, 1 / low
    return f" Its runs vary widely, so that factor may be anything from {low:.2f} to {high:.2f}."


def how_much(check: str, ratio: float | None) -> str:
    """Return the words that go between the name of a repro and `than`."""
    ratio = ratio or 1
    factor = f"{max(ratio, 1 / ratio):.2f} times"
    if check == "memory":
        return f"takes {factor} {'more' if ratio > 1 else 'less'} memory"
    return f"is {factor} {'slower' if ratio > 1 else 'faster'}"
