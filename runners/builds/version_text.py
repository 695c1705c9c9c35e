"""Read a list of versions as people type it. No index is asked."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from typing import Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import VERSION_TEXT
from torchbisect.runners.common.text import plain_blanks

FORMS = "2.7.1, 2.7, 2.6..2.9, '>=2.7,<2.9', latest, nightly, nightly-2026-03-10, rc or all"
_LONGEST_ITEM = 100
_SIGNS = {"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u2192": "->", "\u2212": "-"}
_SIGNS |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")
_SIGNS |= dict.fromkeys("\"'`[](){}\u2018\u2019\u201c\u201d", " ")
# In this order, they bring each spelling to one of the forms that `_item` reads.
_REWRITES = [
    (r"(?<![a-z0-9])v(?=\d)", ""),
    (r"(?<=\w)\+\w+(\.\w+)*", ""),  # torchbisect chooses the variant
    (r"(?<=\d)\.x\b", ".*"),
    (r"\bnightly[ _:]?(?=\d{4}-?\d\d)", "nightly-"),
    (r"(?<=\d) (?=(rc|dev)\d)", ""),
    (r" ?(\.{2,3}|->|\bto\b|\bthrough\b) ?", ".."),
    (r"(?<=[\d*]) ?-{1,2} ?(?=\d+\.[\d*]|latest)", ".."),
    (r"(?<=\d)(\+| (or|and) (later|newer)\b)", ".."),
    (r"(?<![<>!~=])={1,3} ?", "=="),
    (r"([<>!~=]=|[<>]) ", r"\1"),
    (r"\bor\b|\bvs\b\.?|[|/]", ";"),
    (r"\band\b|&", ","),
]


@dataclass(frozen=True)
class Range:
    """An end with a patch number is exact. One that is None is open."""

    low: Version | None
    high: Version | None

    def __str__(self) -> str:
        return f"{self.low or ''}..{self.high or ''}"


Word = Literal["all", "latest", "rc", "nightly"]
Item = Word | Version | Range | SpecifierSet | date  # a date stands for the nightly of that day
_WORDS: dict[str, Word] = {"all": "all", "latest": "latest", "rc": "rc", "nightly": "nightly"}


def parse_versions(text: str, package: str) -> list[Item]:
    """Specifiers that are not separated by `;` must all hold, as in pip. Other items add up."""
    groups = (re.findall(r"[^, ]+", each) for each in _normal(text, package).split(";"))
    items = [item for words in groups for item in _group(words, text)]
    if not items:
        raise BadInputError(f"no version is given. Use {FORMS}.")
    return items


def bare_version(text: str, package: str) -> str:
    """Extract the version from `v2.8`, `2.8.x`, `2.8.0+cu128` or `torch==2.8`."""
    return _bare(_normal(text, package).strip())


def _normal(text: str, package: str) -> str:
    VERSION_TEXT.require(len(text), "the list of versions")
    text = unicodedata.normalize("NFKC", plain_blanks(text)).translate(str.maketrans(_SIGNS))
    name = re.sub(r"[-_.]", "[-_.]", package)
    text = re.sub(rf"(?<![a-z0-9])(py)?{name}\s?(versions?)?\s?[-:@]?", " ", text.lower())
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, " ".join(text.split()))
    return text


def _bare(word: str) -> str:
    return word.removeprefix("==").removeprefix("-").removesuffix(".*")


def _group(words: list[str], text: str) -> list[Item]:
    if any(len(word) > _LONGEST_ITEM for word in words):
        raise _no_version(max(words, key=len))
    if len(words) > 1 and words[1].isdecimal():
        _refuse_number_after_comma(words, text)
    bounds = [word for word in words if re.match(r"[<>]|[!~]=", word)]
    if not bounds:
        return list(map(_item, words))
    exact = [w for w in words if w.startswith("==") or (w[0].isdigit() and w.endswith(".*"))]
    if others := sorted({*words} - {*bounds, *exact}):
        other, limit = others[0], ",".join(bounds)
        _item(other)
        raise _ambiguous(
            text,
            f"{other} as well as the versions {limit} (write '{other}; {limit}')",
            f"that {other} is a bound too (write an operator before it, such as <=)",
        )
    try:
        return [SpecifierSet(",".join([*bounds, *(f"=={w.removeprefix('==')}" for w in exact)]))]
    except InvalidSpecifier:
        raise _no_version(",".join(words)) from None


def _refuse_number_after_comma(words: list[str], text: str) -> None:
    """`2,7` may have a decimal comma, and `2.7,8` may leave out the major version."""
    first, number = _bare(words[0]), words[1]
    if re.fullmatch(r"\d+(\.\d+)?", first):
        major, _, minor = first.partition(".")
        one = ".".join([first, *takewhile(str.isdecimal, words[1:3])][: 3 - bool(minor)])
        two = f"{first} and {major}.{number}" if minor else f"{first}.* and {number}.*"
        raise _ambiguous(text, f"the one version {one}", f"the versions {two}")


def _item(word: str) -> Item:
    word = word.removeprefix("==")
    if word in _WORDS:
        return _WORDS[word]
    if word.startswith("nightly"):
        try:
            return date.fromisoformat(word.removeprefix("nightly-"))
        except ValueError:
            raise BadInputError(
                f"{word!r} is not a nightly. Write nightly or nightly-YYYY-MM-DD."
            ) from None
    if ".." in word:
        return _range(word)
    if re.fullmatch(r"[0-9]+\.\*", word):
        return SpecifierSet(f"=={word}")
    if ends := re.fullmatch(r"(\d+\.[\d.]+)[:~](\d+\.[\d.]+)", word):
        low, high = ends.groups()
        raise _ambiguous(word, f"the range {low}..{high}", f"the two versions {low},{high}")
    if short := re.fullmatch(r"((?:\d+\.)+)(\d+)-(\d+)", word):
        low, high = short[1] + short[2], short[1] + short[3]
        raise _ambiguous(word, f"the range {low}..{high}", f"the post-release {low}.post{short[3]}")
    return _version(word)


def _range(word: str) -> Range:
    low, _, high = word.partition("..")
    first = _version(low) if low else None
    last = None if high in ("", "latest") else _version(high)
    if first and last and first.release[:2] > last.release[:2]:
        raise BadInputError(f"{word} runs backwards: write {high}..{low}")
    return Range(first, last)


def _version(word: str) -> Version:
    try:
        version = Version(_bare(word).removesuffix("."))
    except InvalidVersion:
        raise _no_version(word) from None
    if len(version.release) < 2:
        raise _no_version(word)
    return version


def _no_version(word: str) -> BadInputError:
    return BadInputError(f"{word[:_LONGEST_ITEM]!r} is not a version. Use {FORMS}.")


def _ambiguous(text: str, one: str, other: str) -> BadInputError:
    return BadInputError(f"{text[:_LONGEST_ITEM]!r} is ambiguous. It may mean {one}, or {other}.")
