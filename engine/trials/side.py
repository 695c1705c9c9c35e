"""The two sides of a comparison."""

from enum import IntEnum


class Side(IntEnum):
    """A side is also the index of its value in a tuple of two."""

    GOOD = 0
    BAD = 1

    @property
    def other(self) -> "Side":
        return Side.BAD if self is Side.GOOD else Side.GOOD


GOOD, BAD = Side.GOOD, Side.BAD
