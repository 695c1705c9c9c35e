"""The verdict that a check gives a result. The searches see only verdicts."""

from collections.abc import Iterable
from enum import StrEnum, auto


class Verdict(StrEnum):
    GOOD = auto()
    BAD = auto()
    OTHER = auto()  # it shows another bug, which may hide this one
    UNKNOWN = auto()  # it could not be run, or its result does not tell


def is_flaky(verdicts: Iterable[Verdict]) -> bool:
    """Whether runs under the same conditions disagree. A run that tells nothing does not count."""
    return len(set(verdicts) - {Verdict.UNKNOWN}) > 1
