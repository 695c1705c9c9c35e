"""The runs of one bisection: each is stored at once, and none is repeated without need."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from runners.builds.build import BuildRef, Kind
from runners.common.hashing import content_hash
from runners.common.parallel import thread_pool
from runners.pipeline.pipeline import Pipeline
from runners.pipeline.requirements import FixedInputs
from runners.repro.repro import Repro
from runners.results.result import Conditions, Result
from service.bisect.answer import Mark, Tested
from service.bisect.progress import LadderRecorder
from service.runs.execute import install_ahead, run_and_store
from service.runs.reuse import stored_for
from service.store.store import Store


class WarmDisagreedError(Exception):
    """The warm results do not count any more, so the search must start again without them.

    Its argument is the name of the build.
    """


class BuildRuns:
    def __init__(
        self,
        pipeline: Pipeline,
        store: Store,
        repro: Repro,
        fixed: FixedInputs,
        since: datetime,
        ladder: LadderRecorder,
    ) -> None:
        """Results from `since` on are this bisection's own, though it may have been interrupted."""
        self.pipeline = pipeline
        self.repro = repro
        self.fixed = fixed
        self._store = store
        self.since = since
        self.ladder = ladder
        self.may_be_warm = not store.is_cold_only(repro.revision)
        self._plans: dict[BuildRef, Conditions | Result] = {}
        self._results: dict[BuildRef, list[Result]] = {}
        self._stack = ExitStack()
        self._fetcher = self._stack.enter_context(thread_pool(1, pipeline.progress))
        self._fetches: list[Future[None]] = []

    def __enter__(self) -> "BuildRuns":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()  # an install that is still going on will not be needed

    def hold_dependencies(self, preferred_first: Iterable[BuildRef]) -> None:
        """From now on, keep them as the first of these builds has them."""
        for build_ref in preferred_first:
            if isinstance(planned := self._plan(build_ref), Conditions):
                self.fixed = replace(self.fixed, like=planned.environment)
                return

    def conditions(self, build_ref: BuildRef) -> Conditions:
        """Of a build that has been run."""
        planned = self._plan(build_ref)
        assert isinstance(planned, Conditions)
        return planned

    def results(self, build_ref: BuildRef) -> list[Result]:
        """All that is known, oldest first. Runs nothing."""
        if build_ref not in self._results:
            planned = self._plan(build_ref)
            stored = (
                stored_for(self.pipeline, self._store, self.repro, planned)
                if isinstance(planned, Conditions)
                else []
            )
            usable = (
                r for r in reversed(stored) if self.is_fresh(r) or not self.pipeline.options.fresh
            )
            self._results[build_ref] = list(usable)
        return self._results[build_ref]

    def run(self, build_ref: BuildRef) -> Result:
        """Only a build's first run is warm.

        Forks share their server's hash seed and addresses, so as repeats they would miss a
        failure that depends on those.
        """
        known, planned = self.results(build_ref), self._plan(build_ref)
        if isinstance(planned, Conditions):
            self.pipeline.executor.release(keep=planned.environment)
        else:  # it is never reused, but a bisection that goes on must not store it again
            what = [self.repro.name, str(self.since), str(planned.conditions), planned.reason]
            planned = replace(planned, id=UUID(content_hash(*what)))
        result = run_and_store(self.pipeline, self._store, self.repro, planned, warm=not known)
        if self.may_be_warm and self._store.is_cold_only(self.repro.revision):
            raise WarmDisagreedError(build_ref.name)
        known.append(result)
        again = f" (run {len(known)})" if known[1:] else ""
        forced = f" with the backend {self.fixed.backend}" if self.fixed.backend else ""
        self.pipeline.progress.say(
            f"{build_ref.package} {build_ref.name}{forced}: {result.outcome}{again}"
        )
        return result

    def deciding_result(self, build_ref: BuildRef) -> Result:
        """The result that stands for a build, run if there is none. Only a pass can be luck."""
        results = self.results(build_ref) or [self.run(build_ref)]
        return min(results, key=lambda result: (not result.failure, not result.outcome.is_evidence))

    def confirm_cold(self, build_ref: BuildRef) -> None:
        if all(result.warm for result in self.results(build_ref)):
            self.run(build_ref)

    def with_backend(self, build_ref: BuildRef, backend: str) -> Result:
        with BuildRuns(
            self.pipeline,
            self._store,
            self.repro,
            replace(self.fixed, backend=backend),
            self.since,
            self.ladder,
        ) as other:
            return other.deciding_result(build_ref)

    def tested(self, build_ref: BuildRef) -> Tested:
        result = self.deciding_result(build_ref)
        evidence = [each for each in self.results(build_ref) if each.outcome.is_evidence]
        return Tested(
            version=build_ref.name,
            kind=build_ref.kind,
            commit=result.conditions.build.commit,
            outcome=result.outcome,
            signature=result.signature,
            graphs=result.graphs,
            graph_breaks=result.graph_breaks,
            compiled_nothing=result.compiled_nothing,
            result_id=result.id,
            runs=len(evidence),
            failures=sum(each.outcome.is_failure for each in evidence),
        )

    def marks(self, line: Sequence[BuildRef | None]) -> list[Mark]:
        """For those that were tried."""
        tried = (
            (n, w, self.deciding_result(w)) for n, w in enumerate(line) if w and self.was_tried(w)
        )
        return [
            Mark(position=n, version=build_ref.name, outcome=result.outcome, result_id=result.id)
            for n, build_ref, result in tried
        ]

    def was_tried(self, build_ref: BuildRef) -> bool:
        return bool(self._results.get(build_ref))

    def is_fresh(self, result: Result) -> bool:
        return result.finished >= self.since

    def ever_run(self, package: str) -> set[str]:
        """The names of builds that may have a stored result."""
        return self._store.tested_builds(self.repro, package)

    def fetch_ahead(self, likely: Iterable[BuildRef]) -> None:
        """Install these in the background, in place of what was likely before."""
        for waiting in self._fetches:
            waiting.cancel()
        published = (build_ref for build_ref in likely if build_ref.kind is not Kind.COMMIT)
        self._fetches = [self._fetcher.submit(self._fetch, build_ref) for build_ref in published]

    def _fetch(self, build_ref: BuildRef) -> None:
        install_ahead(self.pipeline, self._store, self.repro, self._plan(build_ref))

    def _plan(self, build_ref: BuildRef) -> Conditions | Result:
        if build_ref not in self._plans:
            self._plans[build_ref] = self.pipeline.planner.plan(self.repro, build_ref, self.fixed)
        return self._plans[build_ref]
