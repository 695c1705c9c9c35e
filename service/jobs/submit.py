"""Check a request for a matrix run or a bisection, and queue it as a job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from runners.builds.versions import select_version, select_versions
from runners.common.errors import BadInputError, UnreachableError, blaming
from runners.common.option_declarations import given
from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.options import RunOptions
from runners.pipeline.indexes import Indexes
from runners.repro.repro import Repro
from service.bisect.request import Request
from service.bisect.run import catalog_for
from service.jobs.corpus import ServiceCorpus
from service.jobs.policy import require_index_names
from service.jobs.queue import JobQueue
from service.jobs.spec import (
    Device,
    JobRepro,
    JobSpec,
)
from service.store.tables import JobRow

MOST_BUILDS = 100
MOST_COMBINATIONS = 32


class JobSubmitter:
    def __init__(
        self, settings: Settings, corpus: ServiceCorpus, queue: JobQueue, *, loopback: bool
    ) -> None:
        """`loopback` says that only this machine can reach the service."""
        self._settings = settings
        self._corpus = corpus
        self._queue = queue
        self._venv_allowed = loopback or settings.trust_submitted

    def matrix(
        self, names: Sequence[str], torch: str | None, baseline: str | None, options: RunOptions
    ) -> JobRow:
        repros = self._corpus.choose(names, "repros")
        if not repros:
            raise BadInputError("the corpus is empty: add a repro first", "repros")
        spec = self.spec(repros, options, torch=torch or self._settings.torch, baseline=baseline)
        with self._indexes() as indexes, blaming("torch"):
            if len(select_versions(str(spec.torch), indexes.catalog)) > MOST_BUILDS:
                raise BadInputError(f"a matrix run takes {MOST_BUILDS} builds at most")
            with blaming("baseline"):
                if baseline is not None:  # stored as one version, since `latest` may move
                    exact = str(select_version(baseline, indexes.catalog))
                    spec = spec.model_copy(update={"baseline": exact})
        return self._queue.add_unless_active("matrix", spec, spec.key)

    def bisection(
        self,
        name: str,
        request: Request,
        options: RunOptions,
        revision: str | None = None,
    ) -> JobRow:
        corpus = self._corpus
        repro = corpus.revision(name, revision) if revision else corpus.choose([name], "repro")[0]
        spec = self.spec([repro], options, request=request)
        if spec.run_options().combinations()[1:]:
            raise BadInputError("a bisection takes one requirement for each package", "with")
        with self._indexes() as indexes:
            request = request.model_copy(update=_exact_ends(indexes, repro, request))
        key = spec.model_copy(update={"request": request}).key
        return self._queue.add_unless_active("bisection", spec, key, repro)

    def spec(self, repros: Sequence[Repro], options: RunOptions, **more: Any) -> JobSpec:
        chosen = {each.name: value for each, value in given(options).items()}
        device = chosen.pop("device", "auto")
        require_index_names(options.with_, "with")
        if len(options.combinations()) > MOST_COMBINATIONS:
            raise BadInputError(f"it makes over {MOST_COMBINATIONS} rows for each repro", "with")
        request: Request | None = more.get("request")
        adds_packages = bool(options.with_ or (request and request.package != "torch"))
        return JobSpec(
            repros=[
                JobRepro(
                    name=r.name, revision=r.revision, foreign=r.needs_container or adds_packages
                )
                for r in repros
            ],
            device=self._device(device),
            auto=device == "auto",
            options=chosen,
            venv_allowed=self._venv_allowed,
            **more,
        )

    def _device(self, requested: str) -> Device:
        is_cuda = requested == "cuda" or (
            requested == "auto" and "cuda" in self._queue.served_queues()
        )
        return "cuda" if is_cuda else "cpu"

    @contextmanager
    def _indexes(self) -> Iterator[Indexes]:
        """Skip the check if the server cannot reach the index: a worker may."""
        with (
            suppress(UnreachableError),
            Indexes(self._settings, Progress()) as indexes,
        ):
            yield indexes


def _exact_ends(indexes: Indexes, repro: Repro, request: Request) -> dict[str, str]:
    """Resolve `good` and `bad`, so that 2.7 and 2.7.1 ask for the same bisection."""
    with blaming("nightly_package"):
        catalog = catalog_for(indexes, repro, request)
    with blaming("package"):
        catalog.releases()
    ends = {}
    for field, text in (("good", request.good), ("bad", request.bad)):
        if text is not None:
            with blaming(field):
                ends[field] = str(select_version(text, catalog))
    if len(ends) == 2 and ends["good"] == ends["bad"]:
        raise BadInputError(f"good and bad are both {ends['bad']}", "bad")
    if request.torch is not None:
        with blaming("torch"):
            (select_versions if request.package == "torch" else select_version)(
                request.torch, indexes.catalog
            )
    return ends
