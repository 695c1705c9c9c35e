"""The releases of torch that a report names as good and as bad. In doubt, none is taken."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from packaging.version import Version

from torchbisect.engine.inputs.reports.blocks import Report
from torchbisect.engine.inputs.reports.claims import (
    Claim,
    claims_in,
    marked,
    names_the_setup,
    versions_in,
)
from torchbisect.engine.inputs.reports.versions import is_published, versions_named

_LOG = re.compile(
    r"\s*([\w.]+(Error|Exception): |\S*\s?\w*Warning: |File \"|\[(pip3?|conda)]|PyTorch version: )"
)
_LABEL = re.compile(r"[^<]{0,30}<[\d.]+>[^<]{0,20}:\s*|\W*(\w+ )?<[\d.]+>\s*([:|(].*)?")
_ERROR = re.compile(r"Traceback \(most|\w(Error|Exception): |Segmentation fault")
_GOT_WORSE = re.compile(
    r"(?i)\bregress|\b(after|since) (\w+ ){0,2}(upgrad|updat)|no longer|used to|(got|now) slower"
)
_GOT_BETTER = re.compile(r"(?i)\b(fixed|resolved|improved)\b")
# Where a missing error is the bug, "raises" and "passes" mean the opposite of what they usually do.
_ERROR_IS_RIGHT = re.compile(
    r"(?i)\b(should|expected to|must|correctly|properly) (\w+ )?(raise|throw|error|fail|reject)"
    r"|(error|exception)\W+(as it should|as expected|which is (expected|right|correct))"
    r"|silently (pass|accept|succe)|(pass|succe)\w{1,9} silently"
)
_OUTCOME = re.compile(r"raise|throw|error|exception|fail|pass|succe")
_LONGEST_LINE = 2000
_LONGEST_SENTENCE = 400


@dataclass(frozen=True)
class Ends:
    good: str | None = None
    bad: str | None = None


def good_and_bad(report: Report, packages: Collection[str]) -> Ends:
    """`packages` are the script's other imports, whose versions the report may name too."""
    lines = list(_prose(report))
    sentences = [marked(s, packages) for line, _ in lines for s in re.split(r"(?<=[.!?])\s+", line)]
    is_reversed = _ERROR_IS_RIGHT.search(report.text)
    clear = [s for s in sentences if versions_in(s) and not (is_reversed and _OUTCOME.search(s))]
    said = [pair for each in clear if len(each) <= _LONGEST_SENTENCE for pair in claims_in(each)]
    values = {number for number in dict(said) if _is_a_value(number, report)}
    said = [pair for pair in dict.fromkeys(said) if pair[0] not in values]
    said += _from_labels(lines, packages, report.text, said)
    good = {version for version, claim in said if claim is Claim.GOOD}
    bad = {version for version, claim in said if claim is Claim.BAD}
    good, bad = _with_patches(good, bad), _with_patches(bad, good)
    if own := _reporters_version(report.text, sentences):
        is_good = any(_overlap(own, each) for each in good)
        if not is_good and (not bad or any(_overlap(own, each) for each in bad)):
            bad = {each for each in bad if not _overlap(own, each)} | {own}
    disputed = {each for a in good for b in bad if _overlap(a, b) for each in (a, b)}
    good, bad = good - disputed, bad - disputed
    if not bad:  # `--good` alone searches later releases, where a fixed bug is not
        is_usable = good and not disputed and not _GOT_BETTER.search(report.text)
        return Ends(good=max(good, key=Version)) if is_usable else Ends()
    first, last = min(bad, key=Version), max(bad, key=Version)
    if older := [each for each in good if Version(each) < Version(first)]:
        return Ends(max(older, key=Version), first)
    if newer := [each for each in good if Version(each) > Version(last)]:
        return Ends(min(newer, key=Version), last)
    return Ends(bad=first)


def _is_a_value(number: str, report: Report) -> bool:
    """Return whether the code computes with this number, and the report never calls it torch's."""
    pattern = rf"(?<![\w.]){re.escape(number)}(?!\.?\d)"
    texts = (line.text.partition("#")[0] for block in report.blocks for line in block.lines)
    is_in_code = any(re.search(pattern, text) for text in texts)
    return is_in_code and not re.search(rf"(?i)torch\W+{pattern}", report.text)


def _with_patches(versions: set[str], opposite: set[str]) -> set[str]:
    """Read 2.7 as 2.7.0 where the report contrasts it with 2.7.1."""
    return {f"{each}.0" if f"{each}.1" in opposite else each for each in versions}


def _prose(report: Report) -> Iterator[tuple[str, str]]:
    """Yield each line of prose and each comment, with the fenced text that follows it."""
    code = {line.text.strip() for block in report.blocks for line in block.lines}
    parts = re.split(r"(?m)^[ \t>]*(?:```|~~~).*$", report.text)
    for number, part in enumerate(parts):
        lines = part.strip().splitlines()
        for place, line in enumerate(lines, 1):
            is_fenced = number % 2 == 1
            if line.strip() in code or (
                is_fenced and not re.match(r"(?i)\W*(\w*torch\W*)?v?\d", line)
            ):
                yield line[:_LONGEST_LINE].partition("# ")[2], ""
            elif not _LOG.match(line[:_LONGEST_SENTENCE]):
                precedes_fence = place == len(lines) and not is_fenced and number + 1 < len(parts)
                yield line[:_LONGEST_LINE], parts[number + 1] if precedes_fence else ""


def _from_labels(
    lines: list[tuple[str, str]],
    packages: Collection[str],
    text: str,
    said: list[tuple[str, Claim]],
) -> list[tuple[str, Claim]]:
    """Read two outputs or two rows of a table that are each labelled with a version."""
    raises: dict[str, bool] = {}
    titled = {}
    for line, output in lines:
        label = marked(line, packages)
        if _LABEL.fullmatch(label) and len(versions := versions_in(label)) == 1:
            raises[versions[0]] = raises.get(versions[0], False) or bool(_ERROR.search(output))
            titled[re.sub(r"^\W*(\w*).*", r"\1", label)] = versions[0]
    if len(raises) != 2:
        return []
    if {"expected", "actual"} <= titled.keys():
        return [(titled["expected"], Claim.GOOD), (titled["actual"], Claim.BAD)]
    if _ERROR_IS_RIGHT.search(text):
        return []
    old, new = sorted(raises, key=Version)
    if raises[old] != raises[new]:
        guess = [(each, Claim.BAD if raises[each] else Claim.GOOD) for each in raises]
    elif not raises[old] and _GOT_WORSE.search(text) and not _GOT_BETTER.search(text):
        guess = [(old, Claim.GOOD), (new, Claim.BAD)]
    else:
        return []
    is_denied = any(_overlap(a, b) and one is not other for a, one in guess for b, other in said)
    return [] if is_denied else guess


def _reporters_version(text: str, sentences: list[str]) -> str | None:
    """Return the version in the environment dump, or else the only one that the report names."""
    names = ["torch", "pytorch"]
    named = versions_named(text, names, sure=True)
    if not named:
        named = versions_named(text, names)
        naming = list(filter(versions_in, sentences))
        numbers = {number for sentence in naming for number in versions_in(sentence)}
        if not (naming and all(map(names_the_setup, naming))) or len(numbers) > 1:
            return None
    published = [each for each in named if is_published(each)]
    return published[0].public if len(published) == 1 else None


def _overlap(one: str, other: str) -> bool:
    """Return whether the two may be one release, as 2.7 and 2.7.1 may."""
    return all(a == b for a, b in zip(one.split("."), other.split("."), strict=False))
