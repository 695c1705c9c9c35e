"""Printed text as words and numbers, so that its layout does not count."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from torchbisect.runners.failures.noise import printable

NOISE, NUMBER = "<noise>", "<number>"
_DIGITS = r"(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][-+]?\d{1,3}(?!\d))?"
_UNITS = (
    r"(?:[nuµm]?s|secs?|seconds?|(?:milli|micro|nano)seconds?|min|[KMGTk]i?B|\w{1,12}/s(?:ec)?)"
)
_DAYS, _MONTHS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun", "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# These may be equal in the runs of one build by chance, or differ only between environments.
_ALWAYS_NOISE = [
    r"0x[0-9a-fA-F]{5,16}\b",
    r"(?<![\w)\]])/[\w.@+-]{1,255}/[\w./@+-]{0,1000}(?:\", line \d+|:\d+)?",
    rf"(?:{_DAYS}) (?:{_MONTHS}) +\d\d? ",
    r"\d{4}-\d\d-\d\dT?",
    r"\d\d?:\d\d:\d\d(?:[.,]\d+)?",
    r"v?\d+\.\d+\.\d+(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]+)?",
    rf"{_DIGITS} ?{_UNITS}\b",
    r"(?i:elapsed|took|latency|duration|pid)\b[ :=]{1,3}[\d.]+",
]
_SET = re.compile(r"\{([^{}:\n]{1,2000})\}")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_DEFAULT_TOLERANCE = Decimal("1e-5")


@dataclass(frozen=True, slots=True)
class Token:
    key: str  # the word itself, or NUMBER or NOISE
    text: str
    line: int


def visible(output: str) -> str:
    """The output without colours, and with each other control character written out."""
    return printable(_CONTROL.sub(lambda m: f"\\x{ord(m[0]):02x}", output.replace("\r", "\n")))


def tokenize(output: str, versions: Iterable[str] = ()) -> list[Token]:
    """`versions` are strings that name the environment, such as the commit of the build."""
    names = [rf"(?<![\w.]){re.escape(each)}(?![\w.])" for each in versions]
    noise = "|".join([*_ALWAYS_NOISE, *names])
    pattern = re.compile(rf"(?P<noise>{noise})|(?P<number>(?:(?<![\w)\]])-)?{_DIGITS})|\w+|\S")
    kinds = {"noise": NOISE, "number": NUMBER}
    return [
        Token(kinds.get(match.lastgroup or "", _word(match[0])), match[0], number)
        for number, line in enumerate(visible(output).split("\n"))
        for match in pattern.finditer(_SET.sub(_in_order, line))
    ]


def same_number(a: str, b: str, tolerance: float | None) -> bool:
    """Without a `tolerance`, two numbers may differ by what printing them has rounded off."""
    x, y = Decimal(a), Decimal(b)
    gap, size = abs(x - y), max(abs(x), abs(y))
    if tolerance is not None:
        return gap <= Decimal(str(tolerance)) * size
    if a.lstrip("-").isdigit() and b.lstrip("-").isdigit():  # a count, a shape or an index
        return x == y
    places = sorted(int(number.as_tuple().exponent) for number in (x, y))
    unit, is_fixed_width = Decimal(1).scaleb(places[1]), places[0] == places[1] <= -4
    if x == y:  # a tensor prints a tiny negative value as -0.0000, but -0.0 has that sign
        return x.is_signed() == y.is_signed() or places[1] <= -4
    if is_fixed_width or size >= 100 * unit:  # so that 0.1 and 0.2 are not a last digit apart
        return gap <= max(unit, _DEFAULT_TOLERANCE * size)
    return places[0] != places[1] and size >= 20 * unit and 2 * gap <= unit


def _word(text: str) -> str:
    return text.lower() if text.lower() in ("nan", "inf") else text


def _in_order(found: re.Match[str]) -> str:
    return "{" + ", ".join(sorted(item.strip() for item in found[1].split(","))) + "}"
