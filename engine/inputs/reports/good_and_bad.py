"""The releases of torch that a report names as good and as bad. They are hints: runs decide."""

import re
from collections.abc import Collection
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
from torchbisect.engine.inputs.reports.messages import raised_in
from torchbisect.engine.inputs.reports.versions import is_published, versions_named

_LOG = re.compile(
    r"\s*([\w.]+(Error|Exception): |\S*\s?\w*Warning: |File \"|\[(pip3?|conda)]|PyTorch version: )"
)
_GOT_BETTER = re.compile(r"(?i)\b(fixed|resolved|improved)\b")
_LONGEST_LINE, _LONGEST_SENTENCE = 2000, 400


@dataclass(frozen=True)
class Ends:
    good: str | None = None
    bad: str | None = None


def good_and_bad(report: Report, packages: Collection[str]) -> Ends:
    """`packages` are the script's other imports, whose versions the report may name too."""
    lines = (line[:_LONGEST_LINE] for line in dict.fromkeys(report.without_code.split("\n")))
    prose = (line for line in lines if not _LOG.match(line[:_LONGEST_SENTENCE]))
    split = (each for line in prose for each in re.split(r"(?<=[.!?])\s+", line))
    sentences = [marked(each, packages) for each in split if len(each) <= _LONGEST_SENTENCE]
    said = [pair for each in sentences if versions_in(each) for pair in claims_in(each)]
    if len({claim for _, claim in said}) < 2:
        said += [each for each in _from_labels(report, packages) if each[0] not in dict(said)]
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


def _with_patches(versions: set[str], opposite: set[str]) -> set[str]:
    """Read 2.7 as 2.7.0 where the report contrasts it with 2.7.1."""
    return {f"{each}.0" if f"{each}.1" in opposite else each for each in versions}


def _from_labels(report: Report, packages: Collection[str]) -> list[tuple[str, Claim]]:
    """Of two outputs that are labelled with versions, an error is bad, or else the newer one."""
    labels = ((versions_in(marked(each.lead, packages)), each.output) for each in report.fences)
    raises = {named[0]: bool(raised_in(text)) for named, text in labels if len(named) == 1 and text}
    if len(raises) != 2 or all(raises.values()):
        return []
    good, bad = sorted(raises, key=lambda version: (raises[version], Version(version)))
    return [(good, Claim.GOOD), (bad, Claim.BAD)]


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
