"""Decide whether two error messages say the same thing, perhaps in other words."""

import re

from torchbisect.runners.failures.signature import first_sentence

_ANY_NUMBER = re.compile(r"<float>|(?<![\w.])-?\d+(?:\.\d+)?(?!\w)|(?<=_)\d+\b")
_LONG_SENTENCE = 12  # in words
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


def differ_only_in_numbers(first: str, second: str) -> bool:
    """The number in `add_1` counts as a number, but the one in `float16` is part of a name."""
    return _ANY_NUMBER.sub("#", first) == _ANY_NUMBER.sub("#", second)


def is_distinctive(text: str) -> bool:
    """Return whether the message is too long for two bugs to share it by chance."""
    return len(_tokens(text)) >= 5


def same_meaning(first: str, second: str, *, numbers_are_data: bool = False) -> bool:
    """Compare two denoised messages. `numbers_are_data` ignores numbers in short ones too."""
    if first == second:
        return True
    a, b = _tokens(first), _tokens(second)
    if a == b:  # only numbers differ; in a very short message, only the number tells bugs apart
        return numbers_are_data or len(a) - a.count("#") >= 2
    if _one_template(a, b):
        return False
    names_a, names_b = _names(first), _names(second)
    if names_a and names_b and names_a.isdisjoint(names_b):
        return False
    if shared := _long_sentences(first) & _long_sentences(second):
        # Libraries keep an explanation while they reword the rest, but also use it for many bugs.
        rest_a, rest_b = (_without(shared, text) for text in (first, second))
        if _same_subject(rest_a, rest_b):
            return True
    words_a, words_b = ({word.lower() for word in tokens} - _FILLER for tokens in (a, b))
    common = len(words_a & words_b)
    if common >= 3 and common >= 0.7 * min(len(words_a), len(words_b)):
        return True
    opening_a, opening_b = (_tokens(first_sentence(text)) for text in (first, second))
    return opening_a == opening_b and len(opening_a) >= 8


def _long_sentences(text: str) -> set[str]:
    sentences = re.split(r"(?:(?<=[.!?])|(?<=\.`))\s+(?=[A-Z])", text)
    return {sentence for sentence in sentences if len(sentence.split()) >= _LONG_SENTENCE}


def _without(sentences: set[str], text: str) -> str:
    for sentence in sorted(sentences):
        text = text.replace(sentence, "")
    return text


def _same_subject(first: str, second: str) -> bool:
    """Return whether both start from the same identifier, and one has all those of the other."""
    a, b = ([name for name in _tokens(text) if _NAME.fullmatch(name)] for text in (first, second))
    fewer, more = sorted((a, b), key=len)
    return (
        bool(fewer)
        and _same_name(a[0], b[0])
        and all(any(_same_name(name, other) for other in more) for name in fewer)
    )


def _same_name(x: str, y: str) -> bool:
    """Return whether they are equal, or one is the other with its module in front."""
    return f".{x}".endswith(f".{y}") or f".{y}".endswith(f".{x}")


def _tokens(text: str) -> list[str]:
    """Split into words, with each run of numbers as one `#`."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if not _NUMBER.fullmatch(token):
            tokens.append(token)
        elif tokens[-1:] != ["#"]:
            tokens.append("#")
    return tokens


def _one_template(a: list[str], b: list[str]) -> bool:
    """Return whether both are the same sentence about different things, such as two operators."""
    if len(a) != len(b):
        return False
    differing = [(x.lower(), y.lower()) for x, y in zip(a, b, strict=True) if x != y]

    def are_other_things(x: str, y: str) -> bool:
        return not _same_name(x, y) and not {x, y} & _FILLER

    few = len(differing) <= max(1, len(a) // 3)
    return few and any(are_other_things(x, y) for x, y in differing)


def _names(text: str) -> set[str]:
    """Return the identifiers and quoted words of a message, without their modules."""
    names = [token for token in _tokens(text) if _NAME.fullmatch(token)] + _QUOTED.findall(text)
    return {re.sub(r"\.(default|Tensor)$", "", name).rpartition(".")[2] for name in names}
