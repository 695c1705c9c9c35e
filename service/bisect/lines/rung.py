"""The lines rung from start to end."""

import gc
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from runners.common.errors import SetupError
from runners.common.parallel import in_parallel
from runners.common.words import counted
from runners.execution.python_files import read_python_files
from runners.results.result import Outcome, Result
from service.bisect.answer import Lead, Lines, Proof
from service.bisect.build_range import BuildRange, RungSkippedError
from service.bisect.build_runs import BuildRuns
from service.bisect.lines import report
from service.bisect.lines.difference import SIDES, Difference
from service.bisect.lines.hunk_search import Flip, HunkSearch
from service.bisect.lines.hunks import NEW, OLD, Hunk
from service.bisect.lines.hybrid_runs import HybridRuns
from service.bisect.lines.ranking import Ranking
from service.bisect.lines.tester import HybridTester
from service.bisect.lines.trace import Trace
from service.bisect.progress import stretches
from service.checks.exit_status import end_alike
from service.search.subset import Effect

_LEAST_BUDGET, _MOST_BUDGET, _RUNS_IN_BUDGET = 120, 900, 60
_SPARE_SECONDS = 3
_COLD_START_SECONDS = 30
_MOST_CONFIRMATIONS = 3
_NATIVE = "the cause is likely in native code or in a dependency"


@dataclass
class LinesFindings:
    hunks: tuple[Hunk, ...] = ()
    lines: list[Lines] = field(default_factory=list)
    proof: Proof | None = None
    leads: list[Lead] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class LinesRung:
    def __init__(self, runs: BuildRuns, build_range: BuildRange, budget: float | None) -> None:
        """Traces both builds, or raises RungSkippedError."""
        if build_range.flaky:
            raise RungSkippedError("the repro is flaky, so one run cannot judge a hunk")
        self._started = time.monotonic()
        self._pipeline = runs.pipeline
        self._ladder = runs.ladder
        self._shown = 0.0
        self._check = build_range.check
        self._results = [runs.deciding_result(build) for build in build_range.pair]
        self._bug = NEW if build_range.pair[NEW] is build_range.bug else OLD
        self.hybrid_runs = HybridRuns(runs, build_range.pair)
        try:
            with self._pipeline.progress.step("trace both builds"):
                ends = self._trace_ends()
                files = in_parallel(self._read_files, SIDES, 2, self._pipeline.progress)
        except SetupError as error:
            raise RungSkippedError(str(error)) from None
        script = b"\n".join(d for name, d in runs.repro.files.items() if name.endswith(".py"))
        traces = tuple(Trace(end.trace) for end in ends)
        self.difference = Difference(tuple(files), traces, script.decode(errors="replace"))
        self._failure = ends[self._bug].failure
        slowest = max((e.seconds or 0 for e in ends if e.outcome is not Outcome.TIMEOUT), default=0)
        limit = 2 * slowest + _SPARE_SECONDS
        cold_limit = limit + _COLD_START_SECONDS
        self._warm = all(end.warm for end in ends)
        limits = {True: limit, False: cold_limit}
        check = self._check.for_hybrids(ends[1 - self._bug], ends[self._bug])
        self.tester = HybridTester(
            self.hybrid_runs, self.difference, ends, limits, check, self._bug
        )
        self._budget = budget or min(max(_LEAST_BUDGET, _RUNS_IN_BUDGET * slowest), _MOST_BUDGET)
        self._searches: list[HunkSearch] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def search(self) -> LinesFindings:
        difference = self.difference
        with self._pipeline.progress.step("look for the guilty lines") as detail:
            with _gc_disabled():
                ranking = Ranking(difference, self._bug, self._failure)
                ranked = ranking.order(difference.candidates)
            flip = self._search_hunks(ranked, detail, warm=self._warm)
            all_files = None
            if flip is None and self.seconds < self._budget:
                # What runs at import is neither traced nor changed in a warm run.
                all_files = self._try_all_files()
                if all_files is Effect.FLIP or (all_files is Effect.BROKEN and difference.is_small):
                    hunks = [hunk for path in difference.loaded for hunk in difference.hunks(path)]
                    flip = self._search_hunks(ranking.order(hunks), detail, warm=False)
        if flip is None:
            leads = report.leads(difference, ranking, ranked, self._bug, self._failure)
            return LinesFindings(leads=leads, notes=[self._why_none(len(ranked), all_files)])
        needed = self.tester.with_dependencies(flip.host, flip.hunks) - set(flip.hunks)
        dependencies = [
            hunk for hunk in needed if self.tester.lines_run(hunk) or not hunk.unit(NEW)
        ]
        notes = [
            "The time budget ran out, so some of these lines may not be needed."
        ] * self._searches[-1].cut_short
        proof: Proof = "both" if flip.both_ways else "cure" if flip.host == self._bug else "cause"
        return LinesFindings(flip.hunks, report.lines(flip.hunks, dependencies), proof, notes=notes)

    def _search_hunks(
        self, ranked: Sequence[Hunk], detail: Callable[[str], None], *, warm: bool
    ) -> Flip | None:
        def show(hunks: Collection[Hunk]) -> None:
            self._shown = time.monotonic()
            ranks = (rank for rank, hunk in enumerate(ranked) if hunk in hunks)
            self._ladder.show(len(ranked), [], stretches(ranks))

        def report_progress(suspected: frozenset[Hunk]) -> None:
            if time.monotonic() > self._shown + 1:
                show(suspected)
            runs = counted(self.hybrid_runs.count, "run")
            detail(f"{counted(len(ranked), 'hunk')}, {runs}, at most {self._budget:.0f} s")

        hosts, deadline = (self._bug, 1 - self._bug), self._started + self._budget
        hunk_search = HunkSearch(
            self._pipeline, self.tester, ranked, hosts, deadline, warm=warm, report=report_progress
        )
        self._searches.append(hunk_search)
        for flip in hunk_search.run()[:_MOST_CONFIRMATIONS]:
            detail("confirm it cold")
            if self.tester.confirm(self._bug if flip.both_ways else flip.host, flip.hunks):
                show(flip.hunks)
                return flip
            hunk_search.accidents += 1
        show(())
        return None

    def _read_files(self, side: int) -> dict[str, bytes]:
        conditions = self.hybrid_runs.conditions[side]
        assert conditions.environment
        return read_python_files(
            self._pipeline.executor.runner, conditions.environment, conditions.build
        )

    def _trace_ends(self) -> tuple[Result, ...]:
        hangs = [side for side in SIDES if self._results[side].outcome is Outcome.TIMEOUT]
        others = [side for side in SIDES if side not in hangs]
        runs = in_parallel(lambda side: self._trace(side, None), others, 2, self._pipeline.progress)
        ends = dict(zip(others, runs, strict=True))
        limit = 2 * max(run.seconds or 0 for run in runs) + _SPARE_SECONDS
        ends |= {side: self._trace(side, limit) for side in hangs}
        return ends[OLD], ends[NEW]

    def _trace(self, side: int, limit: float | None) -> Result:
        result = self._results[side]
        for warm in (True, False):
            run = self.hybrid_runs.run(side, warm=warm, limit=limit, trace=True)
            # Tracing costs time and memory, so those cannot be compared.
            is_alike = self._check.baseline or self._check.verdict(run) is self._check.verdict(
                result
            )
            if is_alike and end_alike(run, result):
                return run
        reason = run.reason or run.outcome
        raise RungSkippedError(
            f"{result.conditions.build} behaves differently when it is traced: {reason}"
        )

    def _try_all_files(self) -> Effect:
        sources = {p: self.difference.source(p, 1 - self._bug) for p in self.difference.loaded}
        # Keep torch/version.py: a run that reports the wrong version counts as an error.
        texts = {p: s.text for p, s in sources.items() if s.text and p != "torch/version.py"}
        return self.tester.try_files(self._bug, texts) if texts else Effect.SAME

    def _why_none(self, hunks: int, all_files: Effect | None) -> str:
        tried = f"{counted(hunks, 'changed hunk')} ran"
        if all_files is Effect.SAME:
            why = f"the other build's Python files change nothing, so {_NATIVE}"
        elif any(hunk_search.out_of_time for hunk_search in self._searches):
            why = f"{tried}, and none was found to flip it in {self._budget:.0f} s (--budget)"
        elif all_files is Effect.FLIP:
            why = "the other build's Python files flip the repro, but no group of statements does"
        elif hunks:
            why = f"{tried}, and none flips it, so {_NATIVE}"
        else:
            why = f"the repro runs no Python line that changed, so {_NATIVE}"
        accidents = sum(hunk_search.accidents for hunk_search in self._searches)
        rejected = (
            f" Rejected as accidental: {counted(accidents, 'group')} that only hid the bug."
            if accidents
            else ""
        )
        return f"No lines are blamed: {why}.{rejected}"


@contextmanager
def _gc_disabled() -> Iterator[None]:
    """Pause the garbage collector, which would spend half the time scanning live syntax trees."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
