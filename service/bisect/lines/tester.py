"""Apply hunks to one of the two builds, and report how that changes the repro's result."""

from collections.abc import Iterable

from runners.execution.overlays import Patch
from runners.failures.failure import Failure
from runners.failures.signature import root_cause
from runners.results.result import Outcome, Result
from service.bisect.lines import syntax
from service.bisect.lines.dependencies import HunkDependencies
from service.bisect.lines.difference import SIDES, Difference
from service.bisect.lines.hunks import Hunk
from service.bisect.lines.hybrid import Hybrids
from service.bisect.lines.hybrid_runs import HybridRuns
from service.bisect.lines.trace import Trace
from service.checks.check import Check
from service.checks.exit_status import EXIT
from service.search.subset import Answer, Effect
from service.search.verdict import Verdict

_REPAIRS = 4
_BLAMED_FRAMES = 4
_MOST_LOST = 0.1  # of the functions that both builds call


class HybridTester:
    def __init__(
        self,
        hybrid_runs: HybridRuns,
        difference: Difference,
        ends: tuple[Result, ...],
        limits: dict[bool, float],
        check: Check,
        bad_side: int,
    ) -> None:
        """`limits[True]` is the timeout of a warm run, and `limits[False]` of a cold one."""
        self._hybrid_runs = hybrid_runs
        self._difference = difference
        self._ends = ends
        self._limits = limits
        self._check = check
        self._verdicts = [Verdict.BAD if side == bad_side else Verdict.GOOD for side in SIDES]
        self._dependencies = [HunkDependencies(difference, side) for side in SIDES]
        self._hybrids = [Hybrids(side) for side in SIDES]

    def with_dependencies(self, host: int, hunks: Iterable[Hunk]) -> frozenset[Hunk]:
        return self._dependencies[host].closure(hunks)

    def lines_run(self, hunk: Hunk) -> int:
        return sum(len(self._difference.moments(hunk, side)) for side in SIDES)

    def test(self, host: int, hunks: frozenset[Hunk], *, warm: bool) -> Answer[Hunk]:
        for _ in range(_REPAIRS):
            applied = self.with_dependencies(host, hunks)
            run = self._run(host, applied, warm=warm, limit=self._limits[warm])
            effect = self._effect(host, run)
            if effect is not Effect.BROKEN or not run.failure:
                return Answer(effect)
            if not self._dependencies[host].learn(applied, run.failure):
                break
        return Answer(Effect.BROKEN, self._blame(host, hunks, run.failure))

    def confirm(self, host: int, hunks: Iterable[Hunk]) -> bool:
        """Repeat a flip cold, on real files. A hang gets the repro's full timeout."""
        run = self._run(
            host, self.with_dependencies(host, hunks), warm=False, limit=self._cold_timeout(host)
        )
        return self._effect(host, run) is Effect.FLIP

    def try_files(self, host: int, texts: dict[str, str]) -> Effect:
        patches = [Patch(path, text, ()) for path, text in texts.items()]
        run = self._hybrid_runs.run(host, patches, warm=False, limit=self._cold_timeout(host))
        return self._effect(host, run)

    def reaches_shared_code(self, host: int, hunks: Iterable[Hunk], *, warm: bool) -> bool:
        """Whether the hybrid still calls most of the functions that both builds call.

        If it does not, it may pass only because it never reaches the fault.
        """
        applied = self.with_dependencies(host, hunks)
        run = self._run(host, applied, warm=warm, limit=self._limits[warm], trace=True)
        old, new = (trace.calls.keys() for trace in self._difference.traces)
        lost = (old & new) - Trace(run.trace).calls.keys()
        return len(lost) <= _MOST_LOST * len(old & new)

    def _cold_timeout(self, host: int) -> float | None:
        return None if self._ends[1 - host].outcome is Outcome.TIMEOUT else self._limits[False]

    def _run(
        self,
        host: int,
        applied: frozenset[Hunk],
        *,
        warm: bool,
        limit: float | None,
        trace: bool = False,
    ) -> Result:
        patches = self._hybrids[host].patches(applied)
        return self._hybrid_runs.run(host, patches, warm=warm, limit=limit, trace=trace)

    def _effect(self, host: int, run: Result) -> Effect:
        other, verdict = self._ends[1 - host], self._check.verdict(run)
        if verdict is self._verdicts[host]:
            return Effect.SAME
        if verdict is not self._verdicts[1 - host]:
            return Effect.BROKEN
        # Code that falls back to eager mode passes, and shows nothing.
        most_breaks = max(end.graph_breaks or 0 for end in self._ends)
        fell_back = other.graphs and (not run.graphs or (run.graph_breaks or 0) > most_breaks)
        return Effect.BROKEN if fell_back and EXIT.verdict(run) is Verdict.GOOD else Effect.FLIP

    def _blame(self, host: int, hunks: frozenset[Hunk], failure: Failure | None) -> frozenset[Hunk]:
        """Return the hunks that changed one of the innermost functions of the failure's stack."""
        if failure is None:
            return frozenset()
        frames = root_cause(failure).frames if failure.chain else failure.stack
        applied = self.with_dependencies(host, hunks)
        for frame in reversed(frames[-_BLAMED_FRAMES:]):
            found = {
                h
                for h in applied
                if h.path == frame.file and _is_in_function(h, host, frame.function)
            }
            if found:
                return frozenset(h for h in hunks if found & self.with_dependencies(host, [h]))
        return frozenset()


def _is_in_function(hunk: Hunk, host: int, function: str) -> bool:
    if function == "<module>":
        return not hunk.unit(host)
    inner = (node for node in syntax.walk(hunk.code(1 - host)) if isinstance(node, syntax.Function))
    return function in {*hunk.function.split("."), *(node.name for node in inner)}
