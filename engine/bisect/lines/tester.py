"""Apply hunks to one of the two builds, and report how that changes the repro's result."""

import threading
from collections.abc import Iterable, Sequence

from torchbisect.engine.bisect.lines.breakers import Breakers
from torchbisect.engine.bisect.lines.dependencies import HunkDependencies
from torchbisect.engine.bisect.lines.difference import SIDES
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.bisect.lines.hybrid import Hybrids
from torchbisect.engine.bisect.lines.hybrid_runs import HybridRuns
from torchbisect.engine.bisect.lines.recording import SPARE_SECONDS, Recording
from torchbisect.engine.bisect.lines.signatures import Signatures
from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.checks.check import Check
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.search.subset import Answer, Effect
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.execution.overlays import Patch
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.signature import root_cause
from torchbisect.runners.results.result import Outcome, Result

_REPAIRS = 4
_COLD_START_SECONDS = 30
_COMPILE_SECONDS = 20  # a hybrid may generate C++ that no run has compiled yet
_MOST_LOST = 0.1  # of the functions that both builds call


class HybridTester:
    def __init__(self, hybrid_runs: HybridRuns, recording: Recording, check: Check) -> None:
        self._hybrid_runs = hybrid_runs
        self._recording = recording
        self.runs_warm = recording.warm
        self.bug_is_a_hang = recording.plain[recording.bug].outcome is Outcome.TIMEOUT
        self.workers = hybrid_runs.workers
        self._difference = difference = recording.difference
        self._ends = recording.traced
        bug = recording.bug
        self._check = check.for_hybrids(self._ends[1 - bug], self._ends[bug])
        self._verdicts = [Verdict.BAD if side == bug else Verdict.GOOD for side in SIDES]
        signatures = Signatures(difference)
        self._dependencies = [HunkDependencies(difference, signatures, side) for side in SIDES]
        self._breakers = [Breakers(side) for side in SIDES]
        self._hybrids = [Hybrids(side) for side in SIDES]
        # Trials of one build may run side by side, but what they learn is shared.
        self._learning = threading.Lock()

    def with_dependencies(self, host: int, hunks: Iterable[Hunk]) -> frozenset[Hunk]:
        with self._learning:
            return self._dependencies[host].closure(hunks)

    def lines_run(self, hunk: Hunk) -> int:
        return sum(len(self._difference.moments(hunk, side)) for side in SIDES)

    def test(self, host: int, hunks: frozenset[Hunk], *, warm: bool) -> Answer[Hunk]:
        for _ in range(_REPAIRS):
            applied = self.with_dependencies(host, hunks)
            run = self._run(host, self._hybrids[host].patches(applied), warm=warm)
            effect = self._effect(host, run)
            if effect is not Effect.BROKEN:
                return Answer(effect)
            if not run.failure or self._ends_in_the_same_place(run.failure):
                return Answer(effect, is_near=True)
            breakers = self._breakers[host].find(applied, run.failure)
            with self._learning:
                if not self._dependencies[host].learn(applied, run.failure):
                    break
        blamed = (hunk for hunk in hunks if breakers & self.with_dependencies(host, [hunk]))
        return Answer(Effect.BROKEN, frozenset(blamed))

    def try_patch(self, host: int, patch: Patch) -> Effect:
        return self._effect(host, self._run(host, [patch], warm=self.runs_warm))

    def confirm(self, host: int, hunks: Iterable[Hunk]) -> bool:
        """Repeat a flip cold, on real files and with the repro's own backend."""
        patches = self._hybrids[host].patches(self.with_dependencies(host, hunks))
        return self._run_plainly(host, patches) is Effect.FLIP

    def try_files(self, host: int, texts: dict[str, str]) -> Effect:
        return self._run_plainly(host, [Patch(path, text, ()) for path, text in texts.items()])

    def reaches_shared_code(self, host: int, hunks: Iterable[Hunk], *, warm: bool) -> bool:
        """Whether the hybrid still calls most of the functions that both builds call.

        If it does not, it may pass only because it never reaches the fault.
        """
        applied = self.with_dependencies(host, hunks)
        run = self._run(host, self._hybrids[host].patches(applied), warm=warm, trace=True)
        old, new = (trace.calls.keys() for trace in self._difference.traces)
        lost = (old & new) - Trace(run.trace).calls.keys()
        return len(lost) <= _MOST_LOST * len(old & new)

    def _run(
        self, host: int, patches: Sequence[Patch], *, warm: bool, trace: bool = False
    ) -> Result:
        recording = self._recording
        seconds = (warm and not trace and recording.untraced_seconds) or recording.seconds
        limit = 2 * seconds + SPARE_SECONDS + _COLD_START_SECONDS * (not warm)
        limit += _COMPILE_SECONDS * recording.generates_code
        return self._hybrid_runs.run(
            host, patches, warm=warm, limit=limit, trace=trace, backend=recording.backend
        )

    def _run_plainly(self, host: int, patches: Sequence[Patch]) -> Effect:
        """A cold run, with the repro's whole timeout."""
        return self._effect(host, self._hybrid_runs.run(host, patches, warm=False))

    def _ends_in_the_same_place(self, failure: Failure) -> bool:
        """Whether it is the repro's own assertion again, although with another message."""
        known = self._ends[self._recording.bug].failure
        if not (known and known.chain and failure.chain):
            return False
        ours, theirs = root_cause(known), root_cause(failure)
        is_assertion = ours.type == theirs.type == "AssertionError"
        return is_assertion and ours.frames == theirs.frames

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
