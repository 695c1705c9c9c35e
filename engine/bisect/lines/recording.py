"""Record what the repro executes on both builds, with the simplest backend that shows the bug."""

from dataclasses import dataclass

from torchbisect.engine.bisect.build_range import BuildRange, RungSkippedError
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.lines.difference import SIDES, Difference
from torchbisect.engine.bisect.lines.hunks import NEW, OLD
from torchbisect.engine.bisect.lines.hybrid_runs import HybridRuns
from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.checks.exit_status import end_alike
from torchbisect.runners.common.parallel import in_parallel, thread_pool
from torchbisect.runners.execution.python_files import read_python_files
from torchbisect.runners.results.result import Outcome, Result

SPARE_SECONDS = 3


@dataclass(frozen=True)
class Recording:
    plain: tuple[Result, ...]  # each build's result from the rungs before
    traced: tuple[Result, ...]
    backend: str | None  # that which was forced on the traced runs
    bug: int  # the side that has it
    difference: Difference
    # If the bug is a hang: the time of the other build without tracing. Each trial that hangs lasts
    # until its limit, so that limit must be tight.
    untraced_seconds: float | None = None

    @property
    def warm(self) -> bool:
        return all(run.warm for run in self.traced)

    @property
    def generates_code(self) -> bool:
        return any("torch/_inductor/graph.py" in trace.lines for trace in self.difference.traces)

    @property
    def seconds(self) -> float:
        """The time of the slower traced run that ended."""
        ended = (run for run in self.traced if run.outcome is not Outcome.TIMEOUT)
        return max((run.seconds or 0 for run in ended), default=0)


class Recorder:
    def __init__(self, runs: BuildRuns, build_range: BuildRange, hybrid_runs: HybridRuns) -> None:
        self._runs = runs
        self._check = build_range.check
        self._hybrid_runs = hybrid_runs
        self._plain = tuple(runs.deciding_result(build) for build in build_range.pair)
        self._bug = NEW if build_range.pair[NEW] is build_range.bug else OLD

    def record(self, backend: str | None) -> Recording:
        """Raises RungSkippedError if tracing changes what the repro does."""
        progress = self._runs.pipeline.progress
        with thread_pool(len(SIDES), progress) as pool:
            files = pool.map(self._read_files, SIDES)
            traced = self._trace_both(backend) if backend else None
            if traced is None:
                backend, traced = None, self._trace_both(None)
            assert traced
            traces = tuple(Trace(run.trace) for run in traced)
            texts = (data for name, data in self._runs.repro.files.items() if name.endswith(".py"))
            script = b"\n".join(texts).decode(errors="replace")
            difference = Difference(tuple(files), traces, script)
        untraced = None
        if self._plain[self._bug].outcome is Outcome.TIMEOUT and all(run.warm for run in traced):
            untraced = self._hybrid_runs.run(1 - self._bug, warm=True, backend=backend).seconds
        return Recording(self._plain, traced, backend, self._bug, difference, untraced)

    def _trace_both(self, backend: str | None) -> tuple[Result, ...] | None:
        """Returns None if the builds do not differ in the same way with this backend."""
        progress = self._runs.pipeline.progress
        hangs = [side for side in SIDES if self._plain[side].outcome is Outcome.TIMEOUT]
        others = [side for side in SIDES if side not in hangs]
        runs = in_parallel(lambda side: self._trace(side, backend, None), others, 2, progress)
        ends = dict(zip(others, runs, strict=True))
        limit = 2 * max(run.seconds or 0 for run in runs) + SPARE_SECONDS
        ends |= {side: self._trace(side, backend, limit) for side in hangs}
        for side, run in ends.items():
            if not self._is_alike(side, run) and backend:
                return None
            if not self._is_alike(side, run):
                build, reason = self._plain[side].conditions.build, run.reason or run.outcome
                raise RungSkippedError(f"{build} behaves differently when it is traced: {reason}")
        return ends[OLD], ends[NEW]

    def _trace(self, side: int, backend: str | None, limit: float | None) -> Result:
        run = self._hybrid_runs.run(side, warm=True, limit=limit, trace=True, backend=backend)
        if backend or self._is_alike(side, run):
            return run
        return self._hybrid_runs.run(side, warm=False, limit=limit, trace=True)

    def _is_alike(self, side: int, run: Result) -> bool:
        check, plain = self._check, self._plain[side]
        # Tracing costs time and memory, so those cannot be compared.
        has_verdict = check.baseline or check.verdict(run) is check.verdict(plain)
        return bool(has_verdict) and end_alike(run, plain)

    def _read_files(self, side: int) -> dict[str, bytes]:
        conditions = self._hybrid_runs.conditions[side]
        assert conditions.environment
        runner = self._runs.pipeline.executor.runner
        trust = self._runs.repro.trust
        return read_python_files(runner, conditions.environment, conditions.build, trust)
