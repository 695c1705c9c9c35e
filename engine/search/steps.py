"""Find each step in a series whose points can only be compared in pairs. It does no I/O."""

from collections.abc import Callable

# For two positions: whether the series differs between them, or None if that cannot be told.
Differs = Callable[[int, int], bool | None]


def find_steps(first: int, last: int, differs: Differs) -> list[tuple[int, int]]:
    """The narrowest ranges that hold the difference between `first` and `last`.

    Each range that is returned was compared directly, and differs. A range stays wide if no
    position inside it can be judged, or if neither of its parts differs by itself.
    """
    if not differs(first, last):
        return []
    return _inside(first, last, differs) or [(first, last)]


def _inside(first: int, last: int, differs: Differs) -> list[tuple[int, int]]:
    """The steps of a range that is likely to differ. It is compared only if it has to be."""
    for middle in sorted(range(first + 1, last), key=lambda each: abs(2 * each - first - last)):
        left = differs(first, middle)
        if left is None:
            continue
        steps = find_steps(first, middle, differs)
        steps += find_steps(middle, last, differs) if left else _inside(middle, last, differs)
        if steps:
            return steps
        break
    return [(first, last)] if differs(first, last) else []
