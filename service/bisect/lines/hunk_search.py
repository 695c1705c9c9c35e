"""Search in both directions at once, and keep the flips that are no accidents."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from runners.common.parallel import in_parallel
from runners.pipeline.pipeline import Pipeline
from service.bisect.lines.hunks import Hunk
from service.bisect.lines.tester import HybridTester
from service.search.subset import Answer, Effect, GroupSearch

_FURTHER_TESTS = 24  # after a flip in one direction alone, in the hope of one in both
_MOST_SWAPS = 5
_LEAST_OVERTIME = 60


class _EnoughError(Exception):
    pass


@dataclass(frozen=True)
class Flip:
    host: int  # the build into which the hunks were laid
    hunks: tuple[Hunk, ...]  # likeliest first
    both_ways: bool


class HunkSearch:
    def __init__(
        self,
        pipeline: Pipeline,
        tester: HybridTester,
        ranked: Sequence[Hunk],
        hosts: Sequence[int],
        deadline: float,
        *,
        warm: bool,
        report: Callable[[frozenset[Hunk]], None],
    ) -> None:
        """The first of `hosts` has the bug. `report` is told which hunks are still suspected."""
        self._pipeline = pipeline
        self._tester = tester
        self._ranked = ranked
        self._hosts = hosts
        self._deadline = deadline
        # A group that flips is mostly innocent hunks, so shrinking it is worth some overtime.
        self._last_moment = deadline + max(deadline - time.monotonic(), _LEAST_OVERTIME)
        self._warm = warm
        self._report = report
        self._suspected = frozenset(ranked)
        self._flips: list[Flip] = []
        self._tests_left: int | None = None
        self.accidents = 0
        self.out_of_time = False
        self.cut_short = False  # a flip could not be shrunk to the end

    def run(self) -> list[Flip]:
        """The most convincing first."""
        in_parallel(self._search, self._hosts, len(self._hosts), self._pipeline.progress)

        def doubt(flip: Flip) -> tuple[bool, int, bool]:
            rank = self._ranked.index(flip.hunks[0])
            return not flip.both_ways, rank, flip.host != self._hosts[0]

        return sorted(self._flips, key=doubt)

    def _search(self, host: int) -> None:
        is_minimising = False

        def test(hunks: frozenset[Hunk]) -> Answer[Hunk]:
            nonlocal is_minimising
            if is_minimising and time.monotonic() > self._last_moment:
                self.cut_short = True
                return Answer(Effect.BROKEN)  # so that what flips is kept, if not the smallest
            self._stop_if_enough(is_minimising=is_minimising)
            answer = self._tester.test(host, hunks, warm=self._warm)
            if answer.effect is Effect.FLIP:
                is_minimising, self._suspected = True, hunks
            elif answer.effect is Effect.SAME and host == self._hosts[0] and not is_minimising:
                self._suspected = self._suspected - hunks or frozenset(self._ranked)
            self._report(self._suspected)
            return answer

        search = GroupSearch(self._ranked, test, lambda hunk: hunk.group, lambda hunk: hunk.path)
        with suppress(_EnoughError):
            for hunks in search.flips():
                is_minimising = False
                self._vet(host, self._purest(host, hunks))

    def _stop_if_enough(self, *, is_minimising: bool) -> None:
        if any(flip.both_ways for flip in self._flips):
            raise _EnoughError
        if time.monotonic() > self._deadline and not is_minimising:
            self.out_of_time = True
            raise _EnoughError
        if self._tests_left is not None and not is_minimising:
            self._tests_left -= 1
            if self._tests_left < 0:
                raise _EnoughError

    def _purest(self, host: int, hunks: list[Hunk]) -> list[Hunk]:
        """A hunk may flip only through another that it brings along. Then that is the one."""
        tester = self._tester

        def dependency_cost(hunk: Hunk) -> tuple[int, int]:
            return len(tester.with_dependencies(host, [hunk])), -tester.lines_run(hunk)

        for place, hunk in enumerate(hunks):
            brought = (
                tester.with_dependencies(host, [hunk]).intersection(self._ranked).difference(hunks)
            )
            lighter = sorted(
                (h for h in brought if dependency_cost(h) < dependency_cost(hunk)),
                key=dependency_cost,
            )
            for other in lighter[:_MOST_SWAPS]:
                swapped = [*hunks[:place], other, *hunks[place + 1 :]]
                if time.monotonic() > self._last_moment:
                    return hunks
                if tester.test(host, frozenset(swapped), warm=self._warm).effect is Effect.FLIP:
                    hunks = swapped
                    break
        return hunks

    def _vet(self, host: int, hunks: list[Hunk]) -> None:
        tester, warm = self._tester, self._warm
        both_ways = tester.test(1 - host, frozenset(hunks), warm=warm).effect is Effect.FLIP
        is_cure = host == self._hosts[0]
        if not both_ways and is_cure and not tester.does_its_work(host, hunks, warm=warm):
            self.accidents += 1
            return
        self._flips.append(Flip(host, tuple(hunks), both_ways))
        if self._tests_left is None:
            self._tests_left = _FURTHER_TESTS
