"""Find the fewest moves that show a bug which all of them show. It does no I/O."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torchbisect.engine.search.verdict import Verdict

Test = Callable[[Sequence[str]], Verdict]  # it must remember its answers
_MOST_UNTESTABLE = 6  # in one halving; after that, all moves still in question are kept


def fewest_moves(moves: Sequence[str], test: Test) -> list[str]:
    """Halving finds the last move that is needed, and starts again on those before it.

    So each needed move costs log2(n) + 1 tests. The result has been seen to show the bug.
    """
    found: list[str] = []
    doubtful: list[str] = []
    rest = list(moves)
    while rest and not (found and test(found) is Verdict.BAD):
        good, bad = _halve(found, rest, test)
        found += rest[good:bad]
        doubtful += rest[good:bad] if bad - good > 1 else []
        rest = rest[:good]
    size = len(doubtful)
    while size := size // 2:
        for start in range(0, len(doubtful), size):
            fewer = [move for move in found if move not in doubtful[start : start + size]]
            if fewer and test(fewer) is Verdict.BAD:
                found = fewer
    return found


def _halve(found: list[str], rest: list[str], test: Test) -> tuple[int, int]:
    """Return two counts of `rest`: that many moves do not show the bug, and that many do."""
    good, bad, untestable = 0, len(rest), set[int]()
    while len(untestable) < _MOST_UNTESTABLE:
        known = sorted({good, bad, *(n for n in untestable if good < n < bad)})
        low, high = max(pairwise(known), key=lambda gap: gap[1] - gap[0])
        if high - low == 1:
            break
        middle = (low + high) // 2
        verdict = test([*found, *rest[:middle]])
        if verdict is Verdict.BAD:
            bad = middle
        elif verdict is Verdict.GOOD:
            good = middle
        else:
            untestable.add(middle)
    return good, bad
