"""The verdict that a check gives a result. The searches see only verdicts."""

from enum import StrEnum, auto


class Verdict(StrEnum):
    GOOD = auto()
    BAD = auto()
    OTHER = auto()  # it shows another bug, which may hide this one
    UNKNOWN = auto()  # it could not be run, or its result does not tell
