"""Search for hunks that flip the repro, in both builds at once, and reject accidental flips."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from runners.common.parallel import in_parallel
from runners.pipeline.pipeline import Pipeline
from service.bisect.lines.hunks import Hunk
from service.bisect.lines.tester import HybridTester
from service.search.subset import Answer, Effect, GroupSearch

_FURTHER_TESTS = 24  # tests after a one-way flip, to look for hunks that flip both builds
_MOST_SWAPS = 5
_LEAST_OVERTIME = 60


class _StopSearchError(Exception):
    pass


@dataclass(frozen=True)
class Flip:
    host: int  # the build that the hunks were applied to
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
        # Most hunks of a group that flips are irrelevant, so shrinking may exceed the deadline.
        self._final_deadline = deadline + max(deadline - time.monotonic(), _LEAST_OVERTIME)
        self._warm = warm
        self._report = report
        self._suspected = frozenset(ranked)
        self._flips: list[Flip] = []
        self._tests_left: int | None = None
        self.accidents = 0
        self.out_of_time = False
        self.cut_short = False  # a flip could not be shrunk to the end

    def run(self) -> list[Flip]:
        """Return the flips that were found, the most convincing first."""
        in_parallel(self._search, self._hosts, len(self._hosts), self._pipeline.progress)

        def sort_key(flip: Flip) -> tuple[bool, int, bool]:
            rank = self._ranked.index(flip.hunks[0])
            return not flip.both_ways, rank, flip.host != self._hosts[0]

        return sorted(self._flips, key=sort_key)

    def _search(self, host: int) -> None:
        is_minimising = False

        def test(hunks: frozenset[Hunk]) -> Answer[Hunk]:
            nonlocal is_minimising
            if is_minimising and time.monotonic() > self._final_deadline:
                self.cut_short = True
                return Answer(Effect.BROKEN)  # keeps the set that flips, even if it is not minimal
            self._stop_if_finished(is_minimising=is_minimising)
            answer = self._tester.test(host, hunks, warm=self._warm)
            if answer.effect is Effect.FLIP:
                is_minimising, self._suspected = True, hunks
            elif answer.effect is Effect.SAME and host == self._hosts[0] and not is_minimising:
                self._suspected = self._suspected - hunks or frozenset(self._ranked)
            self._report(self._suspected)
            return answer

        search = GroupSearch(self._ranked, test, lambda hunk: hunk.group, lambda hunk: hunk.path)
        with suppress(_StopSearchError):
            for hunks in search.flips():
                is_minimising = False
                self._keep_if_real(host, self._prefer_dependencies(host, hunks))

    def _stop_if_finished(self, *, is_minimising: bool) -> None:
        if any(flip.both_ways for flip in self._flips):
            raise _StopSearchError
        if time.monotonic() > self._deadline and not is_minimising:
            self.out_of_time = True
            raise _StopSearchError
        if self._tests_left is not None and not is_minimising:
            self._tests_left -= 1
            if self._tests_left < 0:
                raise _StopSearchError

    def _prefer_dependencies(self, host: int, hunks: list[Hunk]) -> list[Hunk]:
        """Replace a hunk with one of its dependencies, if that one flips the repro too."""
        tester = self._tester

        def dependency_cost(hunk: Hunk) -> tuple[int, int]:
            return len(tester.with_dependencies(host, [hunk])), -tester.lines_run(hunk)

        for place, hunk in enumerate(hunks):
            dependencies = (
                tester.with_dependencies(host, [hunk]).intersection(self._ranked).difference(hunks)
            )
            lighter = sorted(
                (h for h in dependencies if dependency_cost(h) < dependency_cost(hunk)),
                key=dependency_cost,
            )
            for other in lighter[:_MOST_SWAPS]:
                swapped = [*hunks[:place], other, *hunks[place + 1 :]]
                if time.monotonic() > self._final_deadline:
                    return hunks
                if tester.test(host, frozenset(swapped), warm=self._warm).effect is Effect.FLIP:
                    hunks = swapped
                    break
        return hunks

    def _keep_if_real(self, host: int, hunks: list[Hunk]) -> None:
        tester, warm = self._tester, self._warm
        both_ways = tester.test(1 - host, frozenset(hunks), warm=warm).effect is Effect.FLIP
        is_cure = host == self._hosts[0]
        if not both_ways and is_cure and not tester.reaches_shared_code(host, hunks, warm=warm):
            self.accidents += 1
            return
        self._flips.append(Flip(host, tuple(hunks), both_ways))
        if self._tests_left is None:
            self._tests_left = _FURTHER_TESTS
