"""Users' regular expressions, which get a time limit since some would take years."""

import math
import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import regex

from torchbisect.runners.common.errors import BadInputError

MOST_SECONDS = 1
_MOST_REPEATS = 100_000  # the library unrolls counted repeats when it compiles them
_COUNTED = re.compile(r"(\)?)\{(\d+)")
_too_slow: deque[str] = deque(maxlen=1000)


class SlowPatternError(BadInputError):
    """A regular expression has run out of time."""


def checked_pattern(text: str) -> str:
    """Return the text, or raise a ValueError that says what is wrong with it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)  # the syntax is Python's own
        if _unrolled(text) > _MOST_REPEATS:
            raise ValueError(f"{text!r} repeats a part over {_MOST_REPEATS} times")
        regex.compile(text)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a valid regular expression: {error}") from None
    return text


def _unrolled(text: str) -> int:
    """Return a bound on the repeats, as if each repeated group held all the others."""
    counts = [(bool(group), max(int(count[:12]), 1)) for group, count in _COUNTED.findall(text)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    return of_groups * max(sum(count for is_group, count in counts if not is_group), 1)


def is_found(pattern: str, text: str) -> bool:
    with _time_limit(pattern):
        return bool(regex.search(pattern, text, timeout=MOST_SECONDS, concurrent=True))


def last_capture(pattern: str, text: str) -> str | None:
    """Return the first group of the last match. `^` and `$` match at each line."""
    found = None
    with _time_limit(pattern):
        flags = regex.MULTILINE
        for match in regex.finditer(pattern, text, flags, timeout=MOST_SECONDS, concurrent=True):
            found = match[1] if match.re.groups else None
    return found


@contextmanager
def _time_limit(pattern: str) -> Iterator[None]:
    """A pattern gets no second chance, or a page of many results would wait for each."""
    try:
        if pattern in _too_slow:
            raise TimeoutError
        yield
    except TimeoutError:
        if pattern not in _too_slow:
            _too_slow.append(pattern)
        raise SlowPatternError(
            f"the regular expression {pattern!r} takes over {MOST_SECONDS} s on this repro's text. "
            "A repeat inside a repeat, as in (a+)+, is the usual cause."
        ) from None
