"""Record what the repro executes on both builds, with the simplest backend that shows the bug."""

from dataclasses import dataclass, replace

from torchbisect.engine.bisect.build_range import RungSkippedError
from torchbisect.engine.bisect.lines.difference import BuildDifference
from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.trials.pair import Pair, Trial, longest_run
from torchbisect.engine.trials.side import BAD, GOOD, Side
from torchbisect.runners.common.parallel import in_parallel, thread_pool
from torchbisect.runners.execution.python_files import read_python_files
from torchbisect.runners.results.result import Outcome, Result


@dataclass(frozen=True)
class TracedRuns:
    traced: tuple[Result, ...]
    backend: str | None  # that which was forced on the traced runs
    difference: BuildDifference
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
        return longest_run(self.traced)


def record(pair: Pair, backend: str | None) -> TracedRuns:
    """Raises RungSkippedError if tracing changes what the repro does."""
    with thread_pool(len(Side), pair.session.progress) as pool:
        files = pool.map(lambda side: _read_files(pair, side), Side)
        traced = _trace_both(pair, backend) if backend else None
        if traced is None:
            backend, traced = None, _trace_both(pair, None)
        assert traced
        traces = tuple(Trace(run.trace) for run in traced)
        texts = (data for name, data in pair.repro.files.items() if name.endswith(".py"))
        script = b"\n".join(texts).decode(errors="replace")
        difference = BuildDifference(tuple(files), traces, script, pair.newer)
    untraced = None
    if pair.hangs and all(run.warm for run in traced):
        untraced = pair.trial(GOOD, Trial(warm=True, backend=backend, reusable=True)).seconds
    return TracedRuns(traced, backend, difference, untraced)


def _trace_both(pair: Pair, backend: str | None) -> tuple[Result, ...] | None:
    """Returns None if the builds do not differ in the same way with this backend."""
    hanging = [side for side in Side if pair.results[side].outcome is Outcome.TIMEOUT]
    others = [side for side in Side if side not in hanging]
    progress = pair.session.progress
    runs = in_parallel(lambda side: _trace(pair, side, backend, None), others, 2, progress)
    ends = dict(zip(others, runs, strict=True))
    ends |= {side: _trace(pair, side, backend, longest_run(runs)) for side in hanging}
    for side, run in ends.items():
        if pair.acts_like(side, run):
            continue
        if backend:
            return None
        build, reason = pair.conditions[side].build, run.reason or run.outcome
        raise RungSkippedError(f"{build} behaves differently when it is traced: {reason}")
    return ends[GOOD], ends[BAD]


def _trace(pair: Pair, side: Side, backend: str | None, usual_seconds: float | None) -> Result:
    packages = pair.conditions[side].build.top_level
    cold = Trial(trace=packages, backend=backend, usual_seconds=usual_seconds, reusable=True)
    run = pair.trial(side, replace(cold, warm=True))
    return run if backend or pair.acts_like(side, run) else pair.trial(side, cold)


def _read_files(pair: Pair, side: Side) -> dict[str, bytes]:
    conditions, runner = pair.conditions[side], pair.session.pipeline.executor.runner
    assert conditions.environment
    return read_python_files(runner, conditions.environment, conditions.build, pair.repro.trust)
