"""Find a smallest set of items that flips an outcome, by testing groups. It does no I/O."""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)
_LARGEST_BATCH = 24
_WHOLE_FILES = 3
_TRIES_OF_A_FILE = 3
_FEW_ITEMS = 60  # so few that they may well all work together


class Effect(Enum):
    SAME = auto()  # as without them
    FLIP = auto()  # as on the other build
    BROKEN = auto()  # neither


@dataclass(frozen=True)
class GroupResult(Generic[Item]):
    effect: Effect
    blamed: frozenset[Item] = frozenset()  # those that seem to have broken it
    is_near: bool = False  # it ran to the end with a third result, so they may be part of the cause


class GroupSearch(Generic[Item]):
    """`ranked` is likeliest first. Items of one function, then of one file, tend to go together."""

    def __init__(
        self,
        ranked: Sequence[Item],
        test: Callable[[frozenset[Item]], GroupResult[Item]],
        function_of: Callable[[Item], Hashable],
        file_of: Callable[[Item], Hashable],
        announce: Callable[[Iterable[frozenset[Item]]], None] = lambda _groups: None,
    ) -> None:
        """Before a test, `announce` gets the groups that come next if that test does not flip."""
        self._announce = announce
        self._ranks = {item: rank for rank, item in enumerate(ranked)}
        self._test = test
        self._function_of = function_of
        self._file_of = file_of
        self._queue: list[tuple[float, int, list[Item] | None]] = []
        self._numbers = itertools.count()
        self._queued: set[frozenset[Item]] = set()
        self._near: list[Item] = []
        self._found: set[Item] = set()
        self.harmless: set[Item] = set()

    def flips(self) -> Iterator[list[Item]]:
        """Yield minimal sets that flip the outcome, likeliest item first. No two share an item."""
        if 0 < len(self._ranks) <= _FEW_ITEMS and self._none_has_effect():
            return
        self._plan()
        while self._queue:
            priority, _, group = heapq.heappop(self._queue)
            self._announce(
                frozenset(each) - self._found for *_, each in sorted(self._queue) if each
            )
            # None means all items that had no effect so far, since together they may have one.
            if group is None and self._near:
                self._add_to_near(priority)
            items = self._sorted(set(self.harmless if group is None else group) - self._found)
            if flipping := self._test_group(items, priority, is_union=group is None):
                smallest = self._minimise(flipping)
                self._found.update(smallest)
                self._enqueue(priority + 1, [item for item in flipping if item not in smallest])
                yield smallest

    def flips_of_files(self) -> Iterator[list[Item]]:
        """Like `flips`, but each file's items are only tested together, less those that break."""
        for items in _grouped(list(self._ranks), self._file_of):
            rest = items
            for _ in range(_TRIES_OF_A_FILE):
                answer = self._test(frozenset(rest))
                if answer.effect is Effect.FLIP:
                    yield self._minimise(rest)
                rest = [item for item in rest if item not in answer.blamed]
                if not (answer.blamed and rest):
                    break

    def _none_has_effect(self) -> bool:
        """Test all items at once, which settles a cause that is not among them."""
        everything = list(self._ranks)
        effect = self._test(frozenset(everything)).effect
        if effect is Effect.FLIP:
            self._enqueue(-1, everything)
        if effect is Effect.SAME:
            self.harmless.update(everything)
        return effect is Effect.SAME

    def _plan(self) -> None:
        functions = _grouped(list(self._ranks), self._function_of)
        start = 0
        while start < len(functions):
            size = min(max(1, start // 2), _LARGEST_BATCH)
            self._enqueue(
                start, [item for each in functions[start : start + size] for item in each]
            )
            start += size
        for priority in (3, 8, 20, 50, 120, 300):
            self._enqueue(priority + 0.5, None)
        for number, items in enumerate(_grouped(list(self._ranks), self._file_of)[:_WHOLE_FILES]):
            self._enqueue(4 + 6 * number, items)
        self._enqueue(1e8, None)
        self._enqueue(1e9, list(self._ranks))

    def _enqueue(self, priority: float, group: list[Item] | None) -> None:
        if group is None or (group and frozenset(group) not in self._queued):
            self._queued.add(frozenset(group or ()))
            heapq.heappush(self._queue, (priority, next(self._numbers), group))

    def _test_group(self, items: list[Item], priority: float, *, is_union: bool) -> list[Item]:
        """Test the items, dropping those that break the run. Return those that flip it, or []."""
        while items:
            answer = self._test(frozenset(items))
            if answer.effect is Effect.FLIP:
                return items
            if answer.effect is Effect.SAME:
                self.harmless.update(items)
                break
            if answer.is_near and not is_union:
                self._near = self._near if 0 < len(self._near) <= len(items) else items
                self._add_to_near(priority)
            rest = [item for item in items if item not in answer.blamed]
            if not rest or len(rest) == len(items):
                if not is_union:
                    self._split(items, priority)
                break
            if not is_union:
                self._split([item for item in items if item in answer.blamed], 2 * priority + 4)
            items = rest
        return []

    def _add_to_near(self, priority: float) -> None:
        """Try the items that change the result together with those that did nothing alone."""
        self._enqueue(priority, self._sorted({*self._near, *self.harmless}))

    def _split(self, items: list[Item], priority: float) -> None:
        parts = _grouped(items, self._function_of)
        if len(parts) == 1:
            parts, priority = [[item] for item in items], 1.5 * priority + 1
        if len(parts) > 1:
            middle = len(parts) // 2
            for delay, half in enumerate((parts[:middle], parts[middle:])):
                self._enqueue(
                    priority * (1.1 + 0.2 * delay), [item for part in half for item in part]
                )

    def _minimise(self, items: list[Item]) -> list[Item]:
        """Shrink a set that flips by dropping ever smaller slices, least likely items first."""

        def flips(some: list[Item]) -> bool:
            return bool(some) and self._test(frozenset(some)).effect is Effect.FLIP

        if flips(items[:1]):
            return items[:1]
        size = len(items)
        while True:
            size, before = max(1, min(size, len(items)) // 2), len(items)
            for stop in range(len(items), 0, -size):
                later = range(stop - size, 0, -size)
                self._announce([frozenset(_without(items, end, size)) for end in later])
                if flips(rest := _without(items, stop, size)):
                    items = rest
            if size == 1 and len(items) == before:
                return items

    def _sorted(self, items: set[Item]) -> list[Item]:
        return sorted(items, key=self._ranks.__getitem__)


def _without(items: list[Item], stop: int, size: int) -> list[Item]:
    return items[: max(stop - size, 0)] + items[stop:]


def _grouped(items: list[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
