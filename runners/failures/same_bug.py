"""The one place that decides whether two failures are the same bug.

In doubt it says no: a bisection then gives a wider answer, where a yes would give a wrong one.
"""

import re

from runners.failures.failure import Failure, Raised
from runners.failures.noise import denoise
from runners.failures.signature import first_sentence, gist, root_cause

# Exceptions that torch has raised, in different releases, for one and the same limitation.
_FAMILIES = [{"DataDependentOutputException", "GuardOnDataDependentSymNode"}]
_TOKEN = re.compile(r"<float>|[A-Za-z_][\w.']*\w|[A-Za-z_]|\d+(?:\.\d+)?")
_NUMBER = re.compile(r"<float>|[\d.]+|nan|inf")
_NAME = re.compile(r"\w*[._]\w[\w.]*|[A-Z]?[a-z]+[A-Z]\w*")
_QUOTED = re.compile(r"""(?<!\w)['"`]([\w.]+)['"`]""")
_FILLER = frozenset(
    re.findall(
        r"\S+",
        """a an and are as at be been but by can can't cannot could do does doesn't for from got had
        has have if in is it its must no not of on or should that the this to unable was we when
        with you your #""",
    )
)


def same_bug(a: Failure, b: Failure) -> bool:
    if a.kind != b.kind:
        return False
    if a.kind in ("timeout", "memory"):
        return True
    if a.kind == "limit":
        return a.last_words == b.last_words
    here, there = a.statement, b.statement
    if here and there and here.file == there.file and here.line != there.line:
        return False
    if a.kind == "signal":
        return a.signal == b.signal
    if a.kind == "exit":
        return a.status == b.status and _same_words(denoise(a.last_words), denoise(b.last_words))
    return _same_exception(root_cause(a), root_cause(b))


def _same_exception(a: Raised, b: Raised) -> bool:
    first, second = " ".join(gist(a)), " ".join(gist(b))
    if a.name != b.name:
        retyped = first == second and len(_tokens(first)) >= 5
        return retyped or any({a.name, b.name} <= family for family in _FAMILIES)
    own_check = all(raised.frames and raised.frames[-1].in_repro for raised in (a, b))
    return _same_words(first, second, numbers_are_data=own_check and a.name == "AssertionError")


def _same_words(first: str, second: str, *, numbers_are_data: bool = False) -> bool:
    if first == second:
        return True
    a, b = _tokens(first), _tokens(second)
    if a == b:  # only numbers differ; in a very short message, a number is all there is to go by
        return numbers_are_data or len(a) - a.count("#") >= 2
    if _one_template(a, b):
        return False
    names_a, names_b = _names(first), _names(second)
    if names_a and names_b and names_a.isdisjoint(names_b):
        return False
    words_a, words_b = ({word.lower() for word in tokens} - _FILLER for tokens in (a, b))
    shared = len(words_a & words_b)
    if shared >= 3 and shared >= 0.7 * min(len(words_a), len(words_b)):
        return True
    opening_a, opening_b = (_tokens(first_sentence(text)) for text in (first, second))
    return opening_a == opening_b and len(opening_a) >= 8


def _tokens(text: str) -> list[str]:
    """Words, with each run of numbers as one `#`."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if not _NUMBER.fullmatch(token):
            tokens.append(token)
        elif tokens[-1:] != ["#"]:
            tokens.append("#")
    return tokens


def _one_template(a: list[str], b: list[str]) -> bool:
    """Whether one sentence was filled in with other things: same wording, so no rewording."""
    if len(a) != len(b):
        return False
    differing = [(x.lower(), y.lower()) for x, y in zip(a, b, strict=True) if x != y]

    def are_other_things(x: str, y: str) -> bool:
        qualified = f".{x}".endswith(f".{y}") or f".{y}".endswith(f".{x}")
        return not qualified and not {x, y} & _FILLER

    few = len(differing) <= max(1, len(a) // 3)
    return few and any(are_other_things(x, y) for x, y in differing)


def _names(text: str) -> set[str]:
    """What the message is about: identifiers and quoted words, without their module."""
    names = [token for token in _tokens(text) if _NAME.fullmatch(token)] + _QUOTED.findall(text)
    return {re.sub(r"\.(default|Tensor)$", "", name).rpartition(".")[2] for name in names}
