"""The DBOS workflows.

A workflow that an earlier release started must still replay, so never rename or reorder steps, and
add new ones only at the end. That is why some stored names differ from the code's.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from dbos import DBOS
from dbos import error as dbos_error

from torchbisect.runners.failures.noise import printable
from torchbisect.service.jobs import watch, webhook
from torchbisect.service.jobs.matrix_runs import unconfirmed
from torchbisect.service.jobs.new_changes import bisect_new_builds
from torchbisect.service.jobs.overdue import missing_cells
from torchbisect.service.jobs.services import Services
from torchbisect.service.jobs.spec import APPLICATION_VERSION
from torchbisect.service.jobs.upkeep import clean_up
from torchbisect.service.jobs.worker import Worker

POLL_SECONDS = 0.3
_MOST_TRIES = 5  # for a task that stops although its job is still active
Value = TypeVar("Value")
Scheduled = Callable[[datetime, Any], None]


class _JobEndedError(Exception):
    """The job ended early. The argument is its error, or None if it was cancelled."""


def _step(name: str, work: Callable[[], Value]) -> Value:
    """Run a step, retrying for about half an hour while the database or a webhook is down."""
    return DBOS.run_step(
        {"name": name, "retries_allowed": True, "max_attempts": 12, "interval_seconds": 1}, work
    )


def register_tasks(worker: Worker) -> None:
    @DBOS.workflow(name="part")
    def task(project: str, job_id: str, attempt: int, what: list[Any]) -> dict[str, Any]:
        return worker.do(project, job_id, attempt, what)


def register_coordinator(services: Services) -> dict[str, Scheduled]:
    """Register the server's workflows, and return the scheduled ones by name."""

    @DBOS.workflow(name="job")
    def job(job_id: str, attempt: int) -> None:
        JobCoordinator(services, UUID(job_id), attempt).run()

    @DBOS.workflow(name="watch")
    def check_for_new_builds(_due: datetime, _context: Any) -> None:
        DBOS.run_step({"name": "look"}, lambda: watch.check_for_new_builds(services))

    @DBOS.workflow(name="tidy")
    def run_cleanup(_due: datetime, _context: Any) -> None:
        DBOS.run_step({"name": "tidy"}, lambda: clean_up(services))

    return {"watch": check_for_new_builds, "tidy": run_cleanup}


class JobCoordinator:
    """Queues a job's tasks and waits for them, without occupying a worker."""

    def __init__(self, services: Services, job_id: UUID, attempt: int) -> None:
        self._services = services
        self._id = job_id
        self._attempt = attempt

    def run(self) -> None:
        services, error = self._services, None
        try:
            kind, device = self._require_active()
            if kind == "bisection":
                self._run_tasks(device, [["bisect"]])
            elif kind != "matrix":
                self._run_tasks(device, [["follow up"]])
            else:
                self._matrix(device)
                _step("bisect the news", lambda: bisect_new_builds(services, self._id))
        except _JobEndedError as ended:
            (error,) = ended.args
            if error is None:
                return
        except dbos_error.DBOSException as fault:
            error = printable(f"its workflow stopped unexpectedly: {fault}")
        _step("finish", lambda: self._finish(error))
        _step("announce", lambda: webhook.announce(services, self._id, self._attempt))

    def _matrix(self, device: str) -> None:
        (plan,) = self._run_tasks(device, [["plan"]])
        rows: dict[str, Any] = dict.fromkeys(plan["versions"])
        while rows:
            self._run_tasks(
                device, [["build", plan, version, each] for version, each in rows.items()]
            )
            rows = _step("find the ends", lambda: unconfirmed(self._services.store, self._id))
        if plan.get("compare"):  # a job that an earlier release has planned has no such step
            self._run_tasks(device, [["compare", plan]])

    def _run_tasks(self, queue: str, tasks: list[list[Any]], tries: int = 1) -> list[Any]:
        handles = [
            DBOS.enqueue_workflow_with_options(
                {"workflow_name": "part", "queue_name": queue, "app_version": APPLICATION_VERSION},
                self._services.store.project,
                str(self._id),
                self._attempt,
                task,
            )
            for task in tasks
        ]
        values = []
        for task, handle in zip(tasks, handles, strict=True):
            answer = handle.get_result(polling_interval_sec=POLL_SECONDS)
            if "error" in answer:
                raise _JobEndedError(answer["error"])
            if "value" not in answer:
                self._require_active()
                if tries == _MOST_TRIES:
                    raise _JobEndedError(
                        f"its task {task[0]!r} stopped {tries} times with no answer"
                    )
            values += [answer["value"]] if answer else self._run_tasks(queue, [task], tries + 1)
        return values

    def _require_active(self) -> list[str]:
        def read() -> list[str]:
            row = self._services.records.current(self._id, self._attempt)
            return [row.kind, row.order["device"]] if row else []

        if facts := _step("read the job", read):
            return facts
        raise _JobEndedError(None)

    def _finish(self, error: str | None) -> None:
        if row := self._services.records.current(self._id, self._attempt):
            if row.kind == "matrix" and row.order["news"]:
                self._services.records.set_missing(row, error or missing_cells(self._services, row))
            self._services.records.move(row, "failed" if error else "done", error)
