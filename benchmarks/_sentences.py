"""Read an answer as a user would, and check each of its sentences against the truth."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.version import Version

from benchmarks._worlds import ERRORS, SLOWDOWN, World
from torchbisect.engine.answers import summary
from torchbisect.engine.answers.document import Fact
from torchbisect.engine.bisect.answer import Bisection, FoundChange
from torchbisect.engine.bisect.headline import change_headline

_VERSION = r"\d+\.\d+\.\d+"
_MEASURED = {"exit", "stdout", "stderr", "time", "memory"}  # all that a scripted run gives
_RATIO_SLACK = 1.5


@dataclass(frozen=True)
class Truth:
    world: World
    ran: set[Version]
    failed: set[Version]  # the releases on which a run has failed
    answer: Bisection
    change: FoundChange | None  # the one that the sentence is about

    @cached_property
    def allowed(self) -> list[Version]:
        pin = self.answer.pin
        return list(Requirement(pin).specifier.filter(self.world.releases)) if pin else []

    @property
    def ends(self) -> list[Version]:
        assert self.change
        return [Version(end.version) for end in self.change.releases]

    @property
    def tested(self) -> list[Version]:
        versions = (Version(each.version) for each in self.answer.tested)
        return [each for each in versions if each not in self.world.untestable]

    def works(self, *versions: Version) -> bool:
        return not any(map(self.world.has_bug, versions))

    def fails(self, *versions: Version) -> bool:
        return all(map(self.world.has_bug, versions))

    def between(self, old: Version, new: Version) -> list[Version]:
        return [each for each in self.world.releases if old < each < new]

    def differ(self, old: Version, new: Version) -> bool:
        return self.world.bugs[old] != self.world.bugs[new]

    def has_error(self, version: Version, text: str) -> bool:
        return self.fails(version) and ERRORS[self.world.bugs[version]] in text

    def is_before(self, old: Version) -> bool:
        return old == self.ends[0] and not self.between(*self.ends)

    def is_ratio(self, ratio: float, fast: Version, slow: Version) -> bool:
        is_near = SLOWDOWN / _RATIO_SLACK < ratio < SLOWDOWN * _RATIO_SLACK
        assert self.change
        has_caveat = "vary widely" in change_headline(self.answer, self.change)
        return self.works(fast) and self.fails(slow) and (is_near or has_caveat)

    def is_fixed_in(self, version: Version) -> bool:
        world = self.world
        earlier = [v for v in world.releases if v < version and v not in world.untestable]
        return self.works(version) and self.fails(earlier[-1])

    def is_guilty_line(self, number: float) -> bool:
        return "bug = '" in self.world.source(self.ends[1]).splitlines()[int(number) - 1]

    @property
    def lines_flip(self) -> bool:
        assert self.change
        return any(self.is_guilty_line(each.end) for each in self.change.lines)

    def counts(self, count: float, *span: Version, allowed: bool) -> bool:
        """Whether the pin treats this many releases of the span so, none of them seen to fail."""
        inside = [v for v in self.world.releases if span[0] <= v <= span[-1]]
        such = [v for v in inside if (v in self.allowed) == allowed and v not in self.failed]
        return {*span} <= {*such} and count <= len(such)


def _claims_nothing(_truth: Truth, *_: object) -> bool:
    return True


# Each form of sentence, and when it is true. The function gets the parts that stand in braces.
_FORMS: dict[str, Callable[..., bool]] = {
    "torch {v} broke repro.": lambda t, v: t.fails(v),
    "torch {v} fixed repro.": lambda t, v: t.works(v),
    "The release before it, {v}, works.": lambda t, v: t.works(v) and t.is_before(v),
    "The release before it, {v}, fails.": lambda t, v: t.fails(v) and t.is_before(v),
    "repro works on torch {v} and fails on {v}.": lambda t, a, b: t.works(a) and t.fails(b),
    "repro fails on torch {v} and works on {v}.": lambda t, a, b: t.fails(a) and t.works(b),
    "repro fails on torch {v} and on {v}, but in different ways.": (
        lambda t, a, b: t.fails(a, b) and t.differ(a, b)
    ),
    "repro is {n} times slower on torch {v} than on {v}.": lambda t, n, b, a: t.is_ratio(n, a, b),
    "repro is {n} times faster on torch {v} than on {v}.": lambda t, n, b, a: t.is_ratio(n, b, a),
    "Its runs vary widely, so that factor may be anything from {n} to {n}.": (
        lambda _, low, high: low <= SLOWDOWN <= high
    ),
    "The releases between them were not tested.": lambda t: not t.ran & {*t.between(*t.ends)},
    "No release between them gave a usable result.": lambda t: bool(t.between(*t.ends)),
    "This is another bug than the one that was asked about.": lambda t: all(
        t.works(end) or t.differ(end, Version(t.world.request.bad)) for end in t.ends
    ),
    "The repro is flaky, so that is {n}% sure.": lambda t, _: t.world.rate < 1,
    "No change was found in repro.": lambda t: not t.answer.changes,
    "The repro never failed: it passes on {text}.": lambda t, _: not t.failed & {*t.tested},
    "The repro never failed in a cold run: it passes on {text}.": lambda t, _: t.world.rate < 1,
    "In its {n} runs on {v}, a failure that is rarer than 1 run in {n} could have been {text}": (
        lambda t, _runs, v, n, _: not t.world.fails(v) or t.world.rate < 1 / n
    ),
    "It ran {text} on each, so a flaky failure could have been missed.": (
        lambda t, _: t.world.rate < 1 or not any(map(t.world.fails, t.tested))
    ),
    "The repro failed on {list} in a run that was measured, but in no plain run.": (
        lambda t, versions: {*versions} <= t.failed
    ),
    "The repro never passed: it fails on {text}.": lambda t, _: t.fails(*t.tested),
    "The repro fails on {text}, though not in every run.": (
        lambda t, _: t.fails(*t.tested) and t.world.rate < 1
    ),
    "There is nothing to bisect.": lambda t: len({t.world.bugs[v] for v in t.tested}) == 1,
    "The repro could not be run on any of these builds.": lambda t: not t.tested,
    "No change can be trusted: the repro is flaky on {list}.": (
        lambda t, versions: t.fails(*versions) and t.world.rate < 1
    ),
    "Its {text} is the same on {v} and on {v}.": lambda t, _, a, b: not t.differ(a, b),
    "{v} and {v} do not differ in {text} either.": (
        lambda t, a, b, what: not ("time" in what and t.world.kind == "time" and t.differ(a, b))
    ),
    "It is unknown whether {text}": _claims_nothing,
    "RuntimeError: {text}": lambda t, text: any(t.has_error(end, text) for end in t.ends),
    "torch/ops.py:{n} in {text}": lambda t, line, _: t.is_guilty_line(line),
    "Reverting these lines {text}": lambda t, _: t.lines_flip,
    "Applying these lines {text}": lambda t, _: t.lines_flip,
    "The search did not finish, so some of them may not be needed.": lambda _: False,
    "Not known exactly.": _claims_nothing,
    "It is somewhere between {v} and {v}.": lambda t, a, b: t.differ(a, b),
    "An unconfirmed lead: {text}": _claims_nothing,
    "It failed in {n} of {n} runs on {v}.": lambda t, _n, _m, v: t.fails(v) and t.world.rate < 1,
    "Yes.": lambda t: t.works(t.world.releases[-1]),
    "Yes, in {v}.": lambda t, v: t.is_fixed_in(v),
    "No.": lambda t: t.fails(t.world.releases[-1]),
    "Cannot tell.": _claims_nothing,
    "It was fixed once, in {v}.": lambda t, v: t.is_fixed_in(v),
    "To find that fix: {text}": _claims_nothing,
    "{v}, the latest release, works.": lambda t, v: t.works(v),
    "{v}, the latest release, is like the good build.": lambda t, v: t.works(v),
    "{v}, the latest release, fails too.": lambda t, v: t.fails(v),
    "{v}, the latest release, is like the bad build.": lambda t, v: t.fails(v),
    "{v}, the latest release, fails with another error: {text}": (
        lambda t, v, text: t.has_error(v, text) and t.differ(v, Version(t.change.bad.version))
    ),
    "{v}, the latest release, could not be tested: {text}": lambda t, v, _: v in t.world.untestable,
    "{v}, the latest release, could not be judged: {text}": _claims_nothing,
    "{v} could not be tested: {text}": lambda t, v, _: (
        v in t.world.untestable or t.world.slow_share > 0
    ),
    "{v} was taken as good, but it {text}": lambda t, v, _: t.fails(v),
    "{v} was taken as bad, but it passes.": lambda t, v: v not in t.failed,
    "{v} was taken as bad, but it is no worse.": (
        lambda t, v: t.works(v) or t.fails(Version(t.world.request.good))
    ),
    "To compare its output, time and memory, {text}": _claims_nothing,
    "{v} is left out: it failed, but the failure did not repeat.": lambda t, v: v in t.failed,
    "A warm and a cold run disagreed on {v}, so only cold runs count.": lambda t, v: v in t.failed,
    "An earlier command ran {list}.": lambda t, versions: {*versions} <= {*t.world.stored},
    "An earlier command ran {n} builds.": lambda t, count: count <= len(t.world.stored),
    "To repeat its runs, add --fresh.": _claims_nothing,
    "The repro may be flaky.": _claims_nothing,
    "No pin allows {list}, since the store has a run that failed there.": (
        lambda t, versions: {*versions} <= t.failed - {*t.allowed}
    ),
    "The pin also shuts out {n} untested release: {v}.": lambda t, *a: t.counts(*a, allowed=False),
    "The pin also shuts out {n} untested releases: {v} to {v}.": (
        lambda t, *a: t.counts(*a, allowed=False)
    ),
    "{text} pin allows {n} untested release: {v}.": lambda t, _, *a: t.counts(*a, allowed=True),
    "{text} pin allows {n} untested releases: {v} to {v}.": lambda t, _, *a: t.counts(
        *a, allowed=True
    ),
    "No release before {v} was tested.": lambda t, v: min(t.tested) >= v,
    "The repro is flaky, so the pin is not certain: it failed in {n} of {n} runs on {list}.": (
        lambda t, _n, _m, versions: t.fails(*versions) and t.world.rate < 1
    ),
    "The pin allows {v}, which passed {text}": lambda t, v, _: v in t.allowed and v not in t.failed,
    "A release with that bug does so {text} of the time.": _claims_nothing,
}
_PARTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "v": (_VERSION, Version),
    "n": (r"[\d.]+", float),
    "list": (rf"{_VERSION}(?:, {_VERSION})*", lambda text: list(map(Version, text.split(", ")))),
    "text": (".*", str),
}
_PART = re.compile(r"\\\{(\w+)\\\}")
_PATTERNS = {
    form: re.compile(_PART.sub(lambda part: f"({_PARTS[part[1]][0]})", re.escape(form)))
    for form in _FORMS
}


@dataclass(frozen=True)
class Checked:
    sentence: str
    form: str | None  # None for a sentence that this module does not know
    is_true: bool


def check_answer(truth: Truth) -> Iterator[Checked]:
    """Check the first line and the facts below it, and those of each further change."""
    answer = truth.answer
    facts = (fact for fact in summary.facts(answer) if fact.label != "Also")
    yield from _check_lines(truth, [answer.summary], facts)
    for change in answer.changes[1:]:
        about, first = replace(truth, change=change), change_headline(answer, change)
        yield from _check_lines(about, [first], summary.change_facts(answer, change))


def _check_lines(truth: Truth, lines: list[str], facts: Iterable[Fact]) -> Iterator[Checked]:
    for fact in facts:
        if fact.label == "Pin":
            yield Checked(fact.lines[0], "The pin", _is_pin_honest(truth))
        elif fact.label == "Compared":
            compared = set(fact.lines[0].split(", "))
            yield Checked(fact.lines[0], "What was compared", compared <= _MEASURED)
        elif fact.label != "Time":  # those are the measurements themselves
            lines = [*lines, *fact.lines]
    for line in lines:
        for sentence in re.split(r"(?<=\.) ", line):
            yield _check_sentence(truth, sentence)


def _check_sentence(truth: Truth, sentence: str) -> Checked:
    for form, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(sentence):
            names = re.findall(r"\{(\w+)\}", form)
            parts = (_PARTS[n][1](text) for n, text in zip(names, found.groups(), strict=True))
            return Checked(sentence, form, _FORMS[form](truth, *parts))
    return Checked(sentence, None, is_true=False)


def _is_pin_honest(truth: Truth) -> bool:
    """A pin may allow a release that has the bug only if a note has warned of that release."""
    notes = " ".join(truth.answer.notes)
    spans = re.findall(rf"allows \d+ untested releases?: ({_VERSION})(?: to ({_VERSION}))?", notes)
    return "the pin is not certain" in notes or all(
        any(Version(first) <= release <= Version(last or first) for first, last in spans)
        for release in truth.allowed
        if truth.fails(release)
    )
