"""What one sentence of a report says about versions of torch: that they are good, or bad."""

import re
from collections.abc import Collection, Iterator
from enum import Enum

from packaging.version import Version


class Claim(Enum):
    GOOD = "good"
    BAD = "bad"

    @property
    def opposite(self) -> "Claim":
        return Claim.BAD if self is Claim.GOOD else Claim.GOOD


_TORCH = r"(?<![\w/-])(?:(?:py)?torch|pt)(?: versions?)?(?::| is)? ?(?:==?|>=|-)? ?"
_RELEASE = (
    r"v?(?P<number>[12]\.\d{1,2}(?:\.\d)?)(?:\.x|\+(?:cpu|cu|rocm|xpu)[\w.]*\w|\+cpu|-cu\d+|\+)?"
    r"(?![\w+%]|\.\w|[ -]?(?:rc|nightly|dev|x|times|[mnuµ]?s|sec\w*|[kmg]i?b|it/s)\b)"
)
_NUMBER = re.compile(rf"(?:(?P<torch>{_TORCH})|(?<![\w.+=/-])){_RELEASE}")
_BEFORE_VERSION = re.compile(
    r"(^\W*|(\b(in|on|with|since|from|to|under|using|than|as|between|and|or|vs\.?|but|while"
    r"|whereas|versions?|release|good|bad|works|working|broken|fails):?|->|→|>,) \(?)$"
)
_AFTER_VERSION = re.compile(r" (works|fails|crashes|does ?n|is (fine|ok|broken|not affected))")
_SETUP = re.compile(
    r"(\b(this is|use|using|running|am on|i'm on|have|install(ed)?|tested (on|with)|environment"
    r"|versions?):? |\d, )<|^\W*<[\d.]+>\W*($|on |with |python|cuda)"
)
_BOUND = re.compile(
    r"(\b(after|than|above|below|except|(?<!starting )from)|[<>]=?) ?$|\b(before|prior to|until)\b"
)
_OTHER_SOFTWARE = ("python", "numpy", "triton", "transformers", "lightning", "tensorflow", "macos")
_VERSION = r"<([\d.]+)>"  # how `marked` writes a version of torch

_GOOD = (
    r"work(s|ed|ing)?(?! around)|(?<!ward )pass(es|ed)?(?! (an?|the|it)\b)|passing$"
    r"|fine|ok(ay)?|good|correct(ly)?|succe(ed|ss)\w*|as expected"
    r"|fix(es|ed)|(re)?solve[sd]|goes away"
)
_BAD = (
    r"fail\w*|br(eaks?|oken?)|crash\w*|\w*errors?|\w*exception|raise[sd]?|throws?|segfault\w*|hangs?"
    r"|regress\w*|wrong|incorrect\w*|bad|bug(gy)?|leak\w*|slow(er|down)?|nans?|oom|happens?|occurs?"
    r"|reproduc(es?|ed|ible)|introduced|affected|problem|issue|graph breaks?|stop(s|ped)"
)
_NEGATION = r"(?:\b(?:not|no longer|no|never|without|cannot|stop(?:s|ped))|n't) (?:[\w']+ ){0,2}?"
_FIX = re.compile(r"\b(fix(es|ed)|(re)?solve[sd]|goes away|went away|improve\w*)\b")
_DOUBT = re.compile(
    r"\?|\b(should|would|might|may|maybe|will|hope|whether|sure|expect|untested|deprecated)\b"
    r"|(n't|not) (\w+ )?(try|tried|test|check)"
)
_UPGRADE = r"\b(upgrad|updat|mov|switch|migrat|bump)\w+"
_WORSE = (
    r"\b(slower|longer|worse|as long|as much|(more|higher) (\w+ )?(memory|time|ram)|regress\w*)\b"
)
_BETTER = r"\b(faster|quicker|better|less (\w+ )?(memory|time|ram))\b"
# "A regression since A" may name either end, and "slower compared to A" names the good one.
_BASELINE = re.compile(r"(regress\w* (since|over)|compared (to|with)|vs\.?|relative to) $")
_DENIAL = re.compile(rf"\s*(not (\w+ )?{_VERSION}|(\w+ )?{_VERSION} (does|did|is) ?n[o']t)\W*")
_CLAUSE_END = re.compile(r"[;,()]|\b(?:but|while|whereas|however|although|though|and|yet|unlike)\b")


def marked(sentence: str, packages: Collection[str]) -> str:
    """Return the sentence in lower case, with each release of torch written as `<2.7>`.

    A number without torch's name counts only where a version is usual, and only if the sentence
    names no other package that it could belong to.
    """
    text = re.sub(r"[*`]", "", sentence.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    text = re.sub(_VERSION, r"(\1)", text)  # so that only this function's own marks are read
    if not re.search(r"[12]\.\d", text):
        return text
    names = "|".join(map(re.escape, (*_OTHER_SOFTWARE, *packages)))
    others = re.search(rf"\b({names})\b(?![./]\w)|\b(?!torch|pytorch)[a-z][\w-]*==[12]\.", text)
    others = others or re.search(
        r"\b(upgrad|updat|downgrad|bump)\w+ (?!torch|pytorch|from|to )\S+ (from|to) ", text
    )
    result, end = "", 0
    for found in _NUMBER.finditer(text):
        result, end = result + text[end : found.start()], found.end()
        is_recent = found["number"].startswith("2.") or found["number"].count(".") == 2
        is_likely = (is_recent or "torch" in text or len(found["number"]) > 3) and not others
        is_usual = _BEFORE_VERSION.search(result[-30:]) or _AFTER_VERSION.match(text, end)
        is_version = found["torch"] or (is_likely and is_usual and text[end : end + 7] != " as the")
        is_real = int(found["number"].split(".")[1]) <= (13 if found["number"][0] == "1" else 24)
        result += f"<{found['number']}>" if is_version and is_real else found[0]
    return result + text[end:]


def versions_in(text: str) -> list[str]:
    return re.findall(_VERSION, text)


def claims_in(text: str) -> list[tuple[str, Claim]]:
    """Return what a `marked` sentence says of each version. A doubtful one says nothing."""
    if _DOUBT.search(text):
        return []
    return _compared(text) or _moved(text) or list(_by_clause(text))


def names_the_setup(text: str) -> bool:
    """Return whether a `marked` sentence only says which version the reporter has."""
    is_other = re.search(
        rf"\b({_GOOD}|downgrad\w+|previous\w*|used to|older|was|work ?around)\b", text
    )
    return bool(_SETUP.search(text)) and not (is_other or _DOUBT.search(text))


def _compared(text: str) -> list[tuple[str, Claim]]:
    """Read "slower on A than on B"."""
    found = re.search(rf"{_VERSION}.*\b(?:than|as|compared (?:to|with))\b[^<,;]*{_VERSION}", text)
    worse, better = re.search(_WORSE, text), re.search(_BETTER, text)
    if (
        not found
        or bool(worse) == bool(better)
        or re.search(_NEGATION, text)
        or len(versions_in(text)) > 2
    ):
        return []
    first = Claim.BAD if worse else Claim.GOOD
    return [(found[1], first), (found[2], first.opposite)]


def _moved(text: str) -> list[tuple[str, Claim]]:
    """Read "from A to B", where the move either brought the bug or ended it."""
    if found := (
        re.search(rf"{_VERSION} ?(?:to|->|→) ?{_VERSION}", text)
        or re.search(rf"between {_VERSION} and {_VERSION}", text)
    ):
        old, new = found.groups()
    elif found := re.search(rf"{_VERSION}[^<,;]*\bfrom {_VERSION}", text):
        new, old = found.groups()
    else:
        return []
    if _FIX.search(text):
        return [] if re.search(_NEGATION, text) else [(old, Claim.BAD), (new, Claim.GOOD)]
    # Without such a word, "fails from A to B" gives a range of bad versions.
    is_change = re.search(rf"{_UPGRADE}|regress|broke\b|{_WORSE}|slowdown|increas|doubl", text)
    is_better = _claim(text) is Claim.GOOD or re.search(
        rf"{_BETTER}|speed|\b(fell|still|help|tried)\b", text
    )
    if is_change and not is_better and Version(old) < Version(new):
        return [(old, Claim.GOOD), (new, Claim.BAD)]
    return []


def _by_clause(text: str) -> Iterator[tuple[str, Claim]]:
    previous = None
    for clause in _CLAUSE_END.split(_with_lists_joined(text)):
        claim = previous.opposite if previous and _DENIAL.fullmatch(clause) else _claim(clause)
        previous = claim
        lists = list(re.finditer(r"<[\d.]+>(?:(?: | or | ?/ ?)<[\d.]+>)*", clause))
        # Where a clause names versions in two places, it contrasts them.
        if claim is None or len(lists) != 1:
            continue
        before = clause[: lists[0].start()]
        if claim is Claim.GOOD and re.search(rf"(before|until) (\w+ )?{_UPGRADE} to $", before):
            claim = Claim.BAD
        elif re.search(r"regression from $", before):
            claim = Claim.GOOD
        elif _BOUND.search(before) or _BASELINE.search(before):
            continue
        yield from ((version, claim) for version in versions_in(clause))


def _with_lists_joined(text: str) -> str:
    """Keep "A, B and C" in one clause, and do the same for "In A, it fails"."""
    text = re.sub(r">(,|,? and|,? or) (?=<[\d.]+>\s*($|[.,;:)]|and|or|but))", "> ", text)
    text = re.sub(rf"((?:downgrad\w+|revert\w*|back) to {_VERSION})[^,<;]*,", r"\1", text)
    return re.sub(rf"^(\W*(?:in|on|with|under|using) {_VERSION}),", r"\1", text)


def _claim(clause: str) -> Claim | None:
    found = set()
    for word in re.finditer(rf"({_NEGATION})?\b(?:({_GOOD})|{_BAD})\b", clause):
        found.add(Claim.GOOD if bool(word[2]) != bool(word[1]) else Claim.BAD)
    found |= {Claim.GOOD for sign in "✅✔✓" if sign in clause}
    found |= {Claim.BAD for sign in "❌✗✘" if sign in clause}
    if _FIX.search(clause) and not re.search(_NEGATION, clause):
        return Claim.GOOD  # "the error is fixed"
    if re.search(r"used to|previously|that worked", clause) and re.search(
        rf"since|{_UPGRADE}", clause
    ):
        return None  # what worked was the version before this one
    if not found and re.search(rf"(since|starting (with|from|in)|{_UPGRADE} to) <", clause):
        return Claim.BAD if re.search("since|starting|after", clause) else None
    return found.pop() if len(found) == 1 else None
