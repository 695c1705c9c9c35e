"""Where jobs are asked for, checked, queued, cancelled and tried again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from dbos import DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy import Connection

from runners.builds.versions import select_version, select_versions
from runners.common.errors import BadInputError, UnreachableError, blaming
from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.options import RunOptions
from runners.pipeline.lab import Lab
from runners.repro.repro import Repro
from service.bisect.answer import Request
from service.bisect.command import command_line
from service.bisect.run import catalog_for, new_bisection
from service.jobs.corpus import ServiceCorpus
from service.jobs.errors import ConflictError, NotFoundError, QueueFullError
from service.jobs.policy import require_index_names
from service.jobs.spec import (
    APPLICATION,
    APPLICATION_VERSION,
    Device,
    JobKind,
    JobRepro,
    JobSpec,
    service_queue,
)
from service.store.jobs import ACTIVE, JobRecords
from service.store.store import Store
from service.store.tables import JobRow
from service.store.workers import live_workers

MOST_BUILDS = 100
MOST_COMBINATIONS = 32


class Desk:
    def __init__(self, settings: Settings, store: Store, *, loopback: bool) -> None:
        self.settings = settings
        self.store = store
        self.corpus = ServiceCorpus(settings, store)
        self.records = JobRecords(store.engine, store.project)
        self._venv_allowed = loopback or settings.trust_submitted
        self._dbos = DBOSClient(
            system_database_engine=store.engine,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def start_matrix(
        self, names: Sequence[str], torch: str | None, device: str, options: dict[str, Any]
    ) -> JobRow:
        repros = self.corpus.choose(names, "repros")
        if not repros:
            raise BadInputError("the corpus is empty: add a repro first", "repros")
        order = self.order(repros, device, options, torch=torch or self.settings.torch)
        with self._index() as lab, blaming("torch"):
            if len(select_versions(str(order.torch), lab.catalog)) > MOST_BUILDS:
                raise BadInputError(f"a matrix run takes {MOST_BUILDS} builds at most")
        return self._submit(order.key, order)

    def start_bisection(
        self,
        name: str,
        request: Request,
        device: str,
        options: dict[str, Any],
        revision: str | None = None,
    ) -> JobRow:
        corpus = self.corpus
        repro = corpus.revision(name, revision) if revision else corpus.choose([name], "repro")[0]
        order = self.order([repro], device, options, request=request)
        if order.run_options().combinations()[1:]:
            raise BadInputError("a bisection takes one requirement for each package", "with")
        with self._index() as lab:
            request = request.model_copy(update=_exact_ends(lab, repro, request))
        return self._submit(order.model_copy(update={"request": request}).key, order, repro)

    def order(
        self, repros: Sequence[Repro], device: str, options: dict[str, Any], **more: Any
    ) -> JobSpec:
        checked = RunOptions(**options)
        require_index_names(checked.with_, "with")
        if len(checked.combinations()) > MOST_COMBINATIONS:
            raise BadInputError(f"it makes over {MOST_COMBINATIONS} rows for each repro", "with")
        request: Request | None = more.get("request")
        adds_packages = bool(checked.with_ or (request and request.package != "torch"))
        return JobSpec(
            repros=[
                JobRepro(
                    name=r.name, revision=r.revision, foreign=r.needs_container or adds_packages
                )
                for r in repros
            ],
            device=self._device(device),
            auto=device == "auto",
            options=options,
            venv_allowed=self._venv_allowed,
            **more,
        )

    def add(
        self,
        connection: Connection,
        order: JobSpec,
        bisected: Repro | None = None,
        *,
        key: str = "",
        job_id: UUID | None = None,
    ) -> JobRow:
        """The record and its workflow come to be in one transaction, of `records.in_turn`."""
        now = datetime.now(UTC)
        row = JobRow(
            id=job_id or uuid4(),
            project=self.store.project,
            kind="bisection" if order.request else "matrix",
            key=key or order.key,
            status="queued",
            attempt=1,
            events=0,
            order=order.model_dump(mode="json"),
            error=None,
            created=now,
            updated=now,
        )
        self.records.add(connection, row)
        if order.request and bisected:
            command = command_line(
                bisected,
                "." if bisected.project else bisected.name,
                order.request,
                order.run_options(),
            )
            answer = new_bisection(bisected, order.request, command)
            answer.id, answer.status = row.id, "queued"
            self.store.bisections.add(connection, bisected, answer.to_json())
        self._enqueue(connection, row.id, row.attempt)
        return row

    def job(self, kind: JobKind, job_id: UUID) -> JobRow:
        row = self.records.get(job_id)
        if row and row.kind == kind:
            return row
        if kind == "bisection" and self.store.bisections.get(job_id):
            raise ConflictError("this bisection was run from a command line, and is no job", "id")
        raise NotFoundError(f"no {kind} has the id {job_id}", "id")

    def cancel(self, kind: JobKind, job_id: UUID) -> None:
        row = self.job(kind, job_id)
        if self.records.move(row, "cancelled"):
            self._dbos.cancel_workflow(_workflow_id(row.id, row.attempt), cancel_children=True)
        elif (status := self.job(kind, job_id).status) != "cancelled":
            raise ConflictError(f"it cannot be cancelled, since it is {status}", "id")

    def retry(self, kind: JobKind, job_id: UUID) -> JobRow:
        """It goes on from its stored results. Gives the job that does so."""
        key = self.job(kind, job_id).key
        with self.records.in_turn() as connection:
            row = self.records.get(job_id, connection)
            assert row
            if row.status == "done":
                raise ConflictError("it is done: start a new one", "id")
            if row.status in ACTIVE:
                return row
            if same := self._same_or_room(connection, key):
                return same
            self.records.requeue(connection, row)
            self._enqueue(connection, row.id, row.attempt + 1)
        return self.job(kind, job_id)

    def end_the_broken(self) -> None:
        """Fail each job whose workflow DBOS has given up, so that it can be tried again."""
        active = {_workflow_id(row.id, row.attempt): row for row in self.records.active()}
        given_up = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        for each in self._dbos.list_workflows(status=given_up, load_input=False, load_output=False):
            if row := active.get(each.workflow_id):
                self.records.move(row, "failed", "its workflow broke off")

    def waiting(self, row: JobRow | None) -> str | None:
        """Why an unfinished job cannot go on."""
        if row and row.status in ACTIVE and (device := row.order["device"]) not in self._served():
            return f"No {device} worker is running. Start one: torchbisect worker --queue {device}"
        return None

    def _submit(self, key: str, order: JobSpec, bisected: Repro | None = None) -> JobRow:
        with self.records.in_turn() as connection:
            return self._same_or_room(connection, key) or self.add(
                connection, order, bisected, key=key
            )

    def _same_or_room(self, connection: Connection, key: str) -> JobRow | None:
        active = self.records.active(connection)
        same = next((row for row in active if row.key == key), None)
        if not same and len(active) >= self.settings.max_queue:
            raise QueueFullError(f"{len(active)} jobs are unfinished, which is the limit")
        return same

    def _enqueue(self, connection: Connection, job_id: UUID, attempt: int) -> None:
        self._dbos.enqueue_in_transaction(
            connection,
            {
                "workflow_name": "job",
                "queue_name": service_queue(self.store.project),
                "workflow_id": _workflow_id(job_id, attempt),
                "app_version": APPLICATION_VERSION,
            },
            str(job_id),
            attempt,
        )

    def _served(self) -> set[str]:
        return {queue for worker in live_workers(self.store.engine) for queue in worker.queues}

    def _device(self, wanted: str) -> Device:
        is_cuda = wanted == "cuda" or (wanted == "auto" and "cuda" in self._served())
        return "cuda" if is_cuda else "cpu"

    @contextmanager
    def _index(self) -> Iterator[Lab]:
        """For checks. If the index is away from here, the job will tell how its worker fares."""
        with (
            suppress(UnreachableError),
            Lab(self.settings, RunOptions(device="cpu"), Progress()) as lab,
        ):
            yield lab


def _workflow_id(job_id: UUID, attempt: int) -> str:
    return f"{job_id}.{attempt}"


def _exact_ends(lab: Lab, repro: Repro, request: Request) -> dict[str, str]:
    """So that 2.7 and 2.7.1 ask for the same bisection."""
    with blaming("nightly_package"):
        catalog = catalog_for(lab, repro, request)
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
                request.torch, lab.catalog
            )
    return ends
