"""Find which of a run's differing calls decides its verdict, by swapping only the first few."""

from collections.abc import Callable, Sequence


def deciding_range(
    names: Sequence[str], is_large: Sequence[bool], flips: Callable[[int], bool]
) -> range:
    """Return calls of one name, such that swapping up to their end flips and up to their start not.

    `flips(n)` swaps the first n calls. Swapping none must not flip, and swapping all must. The
    cuts beside a large difference are tried first, and of those the last two before the others,
    since a guilty operator usually matters up to its last call.
    """
    low, high = 0, len(names)
    cuts = [n for n in range(1, high) if names[n - 1] != names[n]]
    last = max((n for n in range(high) if is_large[n]), default=high - 1)
    likeliest = [n for n in cuts if n > last][:1] + [n for n in cuts if n <= last][-1:]
    while cuts := [n for n in cuts if low < n < high]:
        likely = [n for n in cuts if is_large[n - 1] or is_large[n]] or cuts
        cut = next((n for n in likeliest if low < n < high), likely[len(likely) // 2])
        low, high = (low, cut) if flips(cut) else (cut, high)
    return range(low, high)
