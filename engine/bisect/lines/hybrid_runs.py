"""Run hybrids. A hybrid is not a build, so its results are kept only while they are of use."""

import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace

from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.trials.sampling import take_samples
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.json_files import JsonFiles, write_whole
from torchbisect.runners.execution.overlays import Patch
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

_UNFINISHED = "unfinished"


def _identity(conditions: Conditions) -> list[object]:
    assert conditions.environment
    place = [conditions.environment.id, conditions.build.name, conditions.runner, conditions.device]
    return [*place, conditions.revision, conditions.variables_hash, conditions.timeout]


def forget_hybrid_runs(runs: BuildRuns) -> None:
    """Delete the runs of the repro's searches, except of those that ran out of time."""
    for folder in (runs.pipeline.cache.root / "hybrids").glob(f"{runs.repro.revision}-*"):
        if not (folder / _UNFINISHED).exists():
            shutil.rmtree(folder, ignore_errors=True)


class HybridRuns:
    def __init__(self, runs: BuildRuns, pair: tuple[BuildRef, BuildRef]) -> None:
        self._runs = runs
        self.conditions = [runs.conditions(build) for build in pair]
        self.count = 0
        name = f"{runs.repro.revision}-{content_hash(*map(_identity, self.conditions))}"
        self._folder = runs.pipeline.cache.root / "hybrids" / name
        self._stored = JsonFiles(self._folder, Result)
        # Runs whose time or memory counts go one at a time.
        self.workers = 1 if runs.check.baseline else runs.pipeline.workers
        self._slots = threading.Semaphore(self.workers)
        # A build gets half of the workers, since each of them starts a warm server for it.
        self._slots_of_side = [threading.Semaphore(max(self.workers // 2, 1)) for _ in pair]
        self._running: dict[str, threading.Lock] = {}

    def keep(self, *, for_another_call: bool) -> None:
        """Say whether the runs outlast the bisection."""
        if for_another_call:
            write_whole(self._folder / _UNFINISHED, b"")
        else:
            (self._folder / _UNFINISHED).unlink(missing_ok=True)

    def run(
        self,
        side: int,
        patches: Sequence[Patch] = (),
        *,
        warm: bool,
        limit: float | None = None,
        trace: bool = False,
        backend: str | None = None,
        instead: Repro | None = None,
    ) -> Result:
        """`limit` shortens the repro's timeout. `instead` is another script to run."""
        runs, conditions = self._runs, replace(self.conditions[side], backend=backend)
        warm, repro = warm and runs.may_be_warm, instead or runs.repro
        build, texts = conditions.build, [(patch.path, patch.text) for patch in patches]
        baseline = None if trace else runs.check.baseline
        how = [warm, trace, backend, baseline and baseline.build_key]
        key = content_hash(side, repro.revision, texts, how)

        def run_hybrid(warm: bool) -> Result:
            self.count += 1
            return runs.pipeline.executor.run(
                repro,
                replace(conditions, timeout=min(limit or conditions.timeout, conditions.timeout)),
                warm=warm,
                patches=patches,
                trace=build.top_level if trace else (),
            )

        def run_baseline(warm: bool) -> Result:
            assert baseline
            self.count += 1
            return runs.pipeline.executor.run(repro, baseline, warm=warm)

        with self._running.setdefault(key, threading.Lock()):
            runs.pipeline.progress.stop_if_cancelled()
            known = self._stored.get(key)
            if known and (runs.is_fresh(known) or not runs.pipeline.options.fresh):
                was_limited = known.conditions.timeout < conditions.timeout
                if limit or not (was_limited and known.outcome is Outcome.TIMEOUT):
                    return known
            with self._slots_of_side[side], self._slots:
                runs.pipeline.progress.stop_if_cancelled()
                if baseline:
                    result = take_samples(runs.check, run_hybrid, run_baseline, warm=warm)
                else:
                    result = run_hybrid(warm)
            # A fault of torchbisect or the machine may be temporary.
            if result.outcome is Outcome.ERROR:
                return result
            brief = replace(result, log="", conditions=replace(result.conditions, environment=None))
            return self._stored.put(key, brief)
