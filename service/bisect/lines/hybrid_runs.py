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
        first = threading.Lock()
        self._locks = first, threading.Lock() if runs.pipeline.workers > 1 else first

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
        key = content_hash(_identity(conditions), texts, warm, trace, bool(limit))
        with self._locks[side]:
            if known := self._stored.get(key):
                return known
            result = runs.pipeline.executor.run(
                runs.repro,
                replace(conditions, timeout=min(limit or conditions.timeout, conditions.timeout)),
                warm=warm,
                patches=patches,
                trace=build.top_level if trace else (),
            )
            self.count += 1
            # A fault of torchbisect or the machine may be temporary.
            if result.outcome is Outcome.ERROR:
                return result
            brief = replace(result, log="", conditions=replace(conditions, environment=None))
            return self._stored.put(key, brief)
