"""Search for hunks that flip the repro, in both builds at once, and reject accidental flips."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from torchbisect.engine.bisect.lines.evidence import HunkEvidence
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.bisect.lines.idle import only_serves_others
from torchbisect.engine.bisect.lines.tester import HybridTester
from torchbisect.engine.search.subset import Effect, GroupResult, GroupSearch
from torchbisect.engine.trials.side import BAD, GOOD, Side
from torchbisect.runners.common.parallel import in_parallel, stopping_on, thread_pool
from torchbisect.runners.common.progress import Progress

_MOST_FURTHER_TESTS = 24  # after a one-way flip, to look for hunks that flip both builds
_FURTHER_TESTS_OF_A_HANG = 6  # each that hangs lasts until its limit
_MOST_SWAPS = 5
_UNREACHED_DELAY = 4


class _StopSearchError(Exception):
    pass


@dataclass(frozen=True)
class Flip:
    host: Side  # the build that the hunks were applied to
    hunks: tuple[Hunk, ...]  # likeliest first
    both_ways: bool = False
    is_minimal: bool = True


class HunkSearch:
    def __init__(
        self,
        tester: HybridTester,
        evidence: HunkEvidence,
        ranked: Sequence[Hunk],
        progress: Progress,
        before_test: Callable[[int, frozenset[Hunk]], bool],
        *,
        warm: bool,
    ) -> None:
        """`before_test` gets the number of tests without a flip, and the hunks still suspected.

        That function returns whether the search is to go on.
        """
        self._tester = tester
        self._evidence = evidence
        self._ranks = {hunk: rank for rank, hunk in enumerate(ranked)}
        # These are tried apart from their function, since alone they only break their users.
        self._serving = {hunk for hunk in ranked if only_serves_others(evidence.difference, hunk)}
        self._warm = warm
        self._workers = tester.workers
        self._progress = progress
        self._before_test = before_test
        self._suspected = frozenset(ranked)
        self._flips: list[Flip] = []
        self._shrinking: dict[Side, frozenset[Hunk]] = {}  # by host: the smallest set that flips
        self._finished = threading.Event()
        self._tests = 0
        self._tests_left: int | None = None
        self.harmless: set[Hunk] = set()  # the build with the bug keeps it without these
        self._broke: set[Hunk] = set()
        self.accidents = 0

    @property
    def untestable(self) -> list[Hunk]:
        """The hunks that broke a hybrid and were never cleared, the likeliest first."""
        return sorted(self._broke - self.harmless, key=self._ranks.__getitem__)

    def run(self, *, whole_files: bool = False) -> None:
        search = partial(self._search, whole_files=whole_files)
        in_parallel(search, (BAD, GOOD), 2, self._progress)

    def flips(self) -> list[Flip]:
        """The flips so far, the most convincing first. The search need not have finished."""
        unfinished = [
            Flip(host, tuple(sorted(hunks, key=self._ranks.__getitem__)), is_minimal=False)
            for host, hunks in sorted(self._shrinking.items(), key=lambda each: len(each[1]))
        ]

        def sort_key(flip: Flip) -> tuple[bool, int, bool]:
            return not flip.both_ways, self._ranks[flip.hunks[0]], flip.host is not BAD

        return sorted(self._flips, key=sort_key) + unfinished

    def reject(self, flip: Flip) -> None:
        self.accidents += 1
        if flip.is_minimal:
            self._flips.remove(flip)
        else:
            del self._shrinking[flip.host]

    def _search(self, host: Side, *, whole_files: bool) -> None:
        spare = max(self._workers // 2 - 1, 0)
        ahead: list[Future[GroupResult[Hunk]]] = []
        with (
            suppress(_StopSearchError),
            stopping_on(self._finished, self._progress),
            thread_pool(spare or 1, self._progress) as pool,
        ):

            def test_ahead(groups: Iterable[frozenset[Hunk]]) -> None:
                """Spare workers run the next trials, whose results the search then finds stored."""
                for waiting in ahead:
                    waiting.cancel()
                ahead[:] = [
                    pool.submit(self._tester.test, host, group, warm=self._warm)
                    for group in itertools.islice(filter(None, groups), spare)
                ]

            search = GroupSearch(
                list(self._ranks) if whole_files else self._order_for(host),
                lambda hunks: self._test(host, hunks),
                lambda hunk: (hunk.group, hunk in self._serving),
                lambda hunk: hunk.path,
                test_ahead,
            )
            for hunks in search.flips_of_files() if whole_files else search.flips():
                self._keep_if_real(host, self._prefer_dependencies(host, hunks))
                del self._shrinking[host]

    def _order_for(self, host: Side) -> list[Hunk]:
        """A hunk does nothing by itself in a function that the host never calls."""

        def position(hunk: Hunk) -> int:
            is_reached = self._evidence.is_reached(hunk, host)
            return (self._ranks[hunk] + 1) * (1 if is_reached else _UNREACHED_DELAY)

        return sorted(self._ranks, key=position)

    def _test(self, host: Side, hunks: frozenset[Hunk]) -> GroupResult[Hunk]:
        if host not in self._shrinking:
            while self._workers == 1 and self._shrinking:  # the other build's flip goes first
                self._progress.sleep(0.01)
            self._count_test()
        misses = 0 if self._flips or self._shrinking else self._tests
        if not self._before_test(misses, self._suspected):
            self._finished.set()
        answer = self._tester.test(host, hunks, warm=self._warm)
        if answer.effect is Effect.FLIP:
            self._shrinking[host] = self._suspected = hunks
        elif answer.effect is Effect.BROKEN:
            self._broke |= answer.blamed if answer.blamed or len(hunks) > 1 else hunks
        elif host is BAD and not self._shrinking:
            self.harmless |= hunks
            self._suspected = self._suspected - hunks or frozenset(self._ranks)
        return answer

    def _count_test(self) -> None:
        self._tests += 1
        if self._tests_left is not None:
            self._tests_left -= 1
            if self._tests_left < 0:
                raise _StopSearchError

    def _prefer_dependencies(self, host: Side, hunks: list[Hunk]) -> list[Hunk]:
        """Replace a hunk with one of its dependencies, if that one flips the repro too."""
        tester = self._tester

        def dependency_cost(hunk: Hunk) -> tuple[int, int]:
            return len(tester.with_dependencies(host, [hunk])), -tester.lines_run(hunk)

        for place, hunk in enumerate(hunks):
            dependencies = (
                tester.with_dependencies(host, [hunk]).intersection(self._ranks).difference(hunks)
            )
            lighter = sorted(
                (h for h in dependencies if dependency_cost(h) < dependency_cost(hunk)),
                key=dependency_cost,
            )
            for other in lighter[:_MOST_SWAPS]:
                swapped = [*hunks[:place], other, *hunks[place + 1 :]]
                if tester.test(host, frozenset(swapped), warm=self._warm).effect is Effect.FLIP:
                    hunks = swapped
                    break
        return hunks

    def _keep_if_real(self, host: Side, hunks: list[Hunk]) -> None:
        tester, warm = self._tester, self._warm
        both_ways = tester.test(host.other, frozenset(hunks), warm=warm).effect is Effect.FLIP
        is_cure = host is BAD
        if not both_ways and is_cure and not tester.reaches_shared_code(host, hunks, warm=warm):
            self.accidents += 1
            return
        self._flips.append(Flip(host, tuple(hunks), both_ways))
        if both_ways:
            self._finished.set()
        if self._tests_left is None:  # the later a flip came, the less the ranking supports it
            most = _FURTHER_TESTS_OF_A_HANG if tester.bug_is_a_hang else _MOST_FURTHER_TESTS
            self._tests_left = min(self._tests, most)
