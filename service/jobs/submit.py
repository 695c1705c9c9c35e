"""Check a request for a matrix run or a bisection, and queue it as a job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command_lines import options_of
from torchbisect.engine.bisect.request import REFERENCES, Request
from torchbisect.engine.bisect.setup import catalog_for, require_ends
from torchbisect.engine.bisect.stored import card_of
from torchbisect.engine.commands.answering import Verb
from torchbisect.engine.commands.triage import guess_from, request_for_ends, with_any_check
from torchbisect.engine.inputs.environments.reading import read_snapshot
from torchbisect.engine.inputs.reports.draft import Draft
from torchbisect.engine.matrix.run import choose_versions, require_few_cells
from torchbisect.engine.shrink.run import scripts_to_edit
from torchbisect.engine.store.jobs import JobRecords
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import JobRow
from torchbisect.engine.store.workers import live_pools
from torchbisect.engine.workaround.programs import programs_of
from torchbisect.runners.builds.versions import select_version, select_versions
from torchbisect.runners.common.cards import Pool
from torchbisect.runners.common.errors import BadInputError, UnreachableError, blaming
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.option_declarations import given
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.indexes import Indexes
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.repro.strangers import require_index_names
from torchbisect.service.jobs.corpus import ServiceCorpus
from torchbisect.service.jobs.errors import ConflictError, NotFoundError
from torchbisect.service.jobs.pools import require_model
from torchbisect.service.jobs.queue import JobQueue
from torchbisect.service.jobs.spec import (
    Device,
    JobRepro,
    JobSpec,
)

MOST_BUILDS = 100
MOST_COMBINATIONS = 32
# A job without these would ask something else.
_ONLY_LOCAL = {"env", "image", "interpreter", "writable"}


class JobSubmitter:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        corpus: ServiceCorpus,
        queue: JobQueue,
    ) -> None:
        self._settings = settings
        self._store = store
        self._corpus = corpus
        self._queue = queue

    def matrix(
        self, names: Sequence[str], torch: str | None, baseline: str | None, options: RunOptions
    ) -> JobRow:
        repros = self._corpus.choose(names, "repros")
        if not repros:
            raise BadInputError("the corpus is empty: add a repro first", "repros")
        spec = self.spec(repros, options, torch=torch or self._settings.torch, baseline=baseline)
        with self._indexes() as indexes, blaming("torch"):
            versions, base = choose_versions(
                indexes.catalog, spec.torch, baseline, only=options.only
            )
            if len(versions) > MOST_BUILDS:
                raise BadInputError(f"a matrix run takes {MOST_BUILDS} builds at most")
            require_few_cells(repros, options, versions)
            if base:  # stored as one version, since `latest` may move
                spec = spec.model_copy(update={"baseline": str(base)})
        return self._queue.add_unless_active("matrix", spec, spec.key)

    def bisection(
        self,
        name: str,
        request: Request,
        options: RunOptions,
        revision: str | None = None,
    ) -> JobRow:
        repro = self._repro(name, revision)
        require_ends(request, options, "bisect")
        spec = self.spec([repro], options, request=request)
        return self._queue.add_unless_active("bisection", spec, self._key(repro, spec), repro)

    def command(
        self,
        kind: Verb,
        name: str,
        request: Request,
        options: RunOptions,
        revision: str | None,
        draft: Draft | None = None,
        bisection_id: UUID | None = None,
    ) -> JobRow:
        """Queue a shrink, a workaround or a triage. `draft` is the repro made of a report."""
        if request.good_env:
            raise BadInputError("only a bisection takes environments", "good_env")
        draft = draft or Draft()
        repro, guess = self._repro(name, revision), guess_from(draft.ends, request)
        if kind == "triage":
            options = with_any_check(options, repro, request)
        else:
            request, guess = guess or request, None
            (scripts_to_edit if kind == "shrink" else programs_of)(repro)
        require_ends(request, options, kind)
        spec = self.spec(
            [repro],
            options,
            request=request,
            guess=guess,
            bisection_id=bisection_id,
            pool=self._pool_of(bisection_id),
            notes=draft.notes,
            report=draft.reported,
        )
        return self._queue.add_unless_active(kind, spec, content_hash(kind, self._key(repro, spec)))

    def command_after(self, kind: Verb, bisection_id: UUID) -> JobRow:
        """Go on from a finished bisection, with its repro and its options."""
        stored = self._store.bisections.get(bisection_id)
        if stored is None:
            raise NotFoundError(f"no bisection has the id {bisection_id}", "bisection")
        bisection = Bisection.model_validate(stored)
        request = request_for_ends(bisection)
        if bisection.status != "done" or not (request or kind == "triage"):
            state = (
                "has found no change" if bisection.status == "done" else f"is {bisection.status}"
            )
            raise ConflictError(f"the bisection {state}", "bisection")
        flags = bisection.invocation.flags
        if needed := sorted(_ONLY_LOCAL.intersection(flags)):
            raise ConflictError(
                f"the bisection needs --{needed[0]}, which only the command line takes",
                "bisection",
            )
        card = card_of(self._store, bisection)
        options = replace(
            options_of(bisection.invocation),
            card=card.model if card else None,
            with_=bisection.requirements,
            check=bisection.check,
            fresh=False,
            time_limit=None,
        )
        revision = self._store.bisections.revision(bisection_id)
        request = request or bisection.request
        return self.command(
            kind, bisection.repro, request, options, revision, bisection_id=bisection_id
        )

    def _pool_of(self, bisection_id: UUID | None) -> Pool | None:
        job = bisection_id and JobRecords(self._store.engine, self._store.project).get(bisection_id)
        return JobSpec.model_validate(job.spec).pool if job else None

    def _repro(self, name: str, revision: str | None) -> Repro:
        corpus = self._corpus
        return corpus.revision(name, revision) if revision else corpus.choose([name], "repro")[0]

    def _key(self, repro: Repro, spec: JobSpec) -> str:
        """Check a job's request, and return its key."""
        request = spec.request
        assert request
        if len(spec.run_options().combinations()) > 1:
            raise BadInputError("a bisection takes one requirement for each package", "with")
        for field, text in (("good_env", request.good_env), ("bad_env", request.bad_env)):
            with blaming(field):
                if text:
                    read_snapshot(text, field, spec.run_options().python)
        with self._indexes() as indexes:
            request = request.model_copy(update=_exact_ends(indexes, repro, request))
        return spec.model_copy(update={"request": request}).key

    def spec(self, repros: Sequence[Repro], options: RunOptions, **more: Any) -> JobSpec:
        chosen = {each.name: value for each, value in given(options).items()}
        requested = chosen.pop("device", "auto")
        if options.card:
            require_model(live_pools(self._store.engine), options.card)
        device = self._device(requested)
        require_index_names(options.with_, "with")
        if len(options.combinations()) > MOST_COMBINATIONS:
            raise BadInputError(f"it makes over {MOST_COMBINATIONS} rows for each repro", "with")
        request: Request | None = more.get("request")
        adds_packages = bool(
            options.with_ or (request and (request.package != "torch" or request.good_env))
        )
        return JobSpec(
            repros=[
                JobRepro(
                    name=r.name, revision=r.revision, is_strangers=r.is_strangers or adds_packages
                )
                for r in repros
            ],
            device=device,
            auto=requested == "auto" and device == "cuda",
            options=chosen,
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
        if text is not None and text not in REFERENCES:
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
