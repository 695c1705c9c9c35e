"""Run hybrids. A hybrid is not a build, so its results are kept only until the bisection ends."""

import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runners.builds.build import BuildRef
from runners.common.hashing import content_hash
from runners.common.json_files import JsonFiles
from runners.execution.overlays import Patch
from runners.results.result import Conditions, Outcome, Result
from service.bisect.build_runs import BuildRuns
from service.runs.sampling import take_samples


def _folder(runs: BuildRuns) -> Path:
    return runs.pipeline.cache.root / "hybrids" / content_hash(runs.repro.revision, str(runs.since))


def _identity(conditions: Conditions) -> list[object]:
    assert conditions.environment
    place = [conditions.environment.id, conditions.build.name, conditions.runner, conditions.device]
    return [*place, conditions.revision, conditions.variables_hash, conditions.timeout]


def forget_hybrid_runs(runs: BuildRuns) -> None:
    shutil.rmtree(_folder(runs), ignore_errors=True)


class HybridRuns:
    def __init__(self, runs: BuildRuns, pair: tuple[BuildRef, BuildRef]) -> None:
        self._runs = runs
        self.conditions = [runs.conditions(build) for build in pair]
        self.count = 0
        self._stored = JsonFiles(_folder(runs), Result)
        # One run per build at a time, since a second would have to start a server of its own.
        # Runs whose time or memory counts go one at a time.
        side_by_side = runs.pipeline.workers > 1 and not runs.check.baseline
        first = threading.Lock()
        self._locks = first, threading.Lock() if side_by_side else first

    def run(
        self,
        side: int,
        patches: Sequence[Patch] = (),
        *,
        warm: bool,
        limit: float | None = None,
        trace: bool = False,
    ) -> Result:
        """`limit` shortens the repro's timeout."""
        runs, conditions = self._runs, self.conditions[side]
        runs.pipeline.progress.stop_if_cancelled()
        warm = warm and runs.may_be_warm
        build, texts = conditions.build, [(patch.path, patch.text) for patch in patches]
        baseline = None if trace else runs.check.baseline
        key = content_hash(
            _identity(conditions), texts, warm, trace, bool(limit), baseline and baseline.build_key
        )

        def run_hybrid(warm: bool) -> Result:
            self.count += 1
            return runs.pipeline.executor.run(
                runs.repro,
                replace(conditions, timeout=min(limit or conditions.timeout, conditions.timeout)),
                warm=warm,
                patches=patches,
                trace=build.top_level if trace else (),
            )

        def run_baseline(warm: bool) -> Result:
            assert baseline
            self.count += 1
            return runs.pipeline.executor.run(runs.repro, baseline, warm=warm)

        with self._locks[side]:
            if known := self._stored.get(key):
                return known
            if baseline:
                result = take_samples(runs.check, run_hybrid, run_baseline, warm=warm)
            else:
                result = run_hybrid(warm)
            # A fault of torchbisect or the machine may be temporary.
            if result.outcome is Outcome.ERROR:
                return result
            brief = replace(result, log="", conditions=replace(conditions, environment=None))
            return self._stored.put(key, brief)
