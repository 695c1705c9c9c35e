"""Routes for matrix runs."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from torchbisect.engine.answers.pins import add_pin
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.matrix.models import GridJson
from torchbisect.engine.store.sql import with_zone
from torchbisect.engine.store.tables import JobRow
from torchbisect.engine.trials.answer import Status
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.builds.catalog import remembered_releases
from torchbisect.service.api.common import Limit, Offset, Page, Text, TheServices
from torchbisect.service.api.errors import documented
from torchbisect.service.api.events import LastEventId, follow
from torchbisect.service.api.run_options import RunBody, run_options_of
from torchbisect.service.jobs.matrix_runs import compared_grid_of
from torchbisect.service.jobs.services import Services
from torchbisect.service.jobs.spec import JobSpec

router = APIRouter(prefix="/matrix-runs", tags=["matrix runs"], responses=documented(404))


class NewMatrixRun(RunBody):
    repros: list[Text] = Field(default=[], max_length=1000, description="Default: the corpus.")
    torch: (
        Annotated[Text, Field(min_length=1)] | Annotated[list[Text], Field(max_length=100)] | None
    ) = Field(
        default=None, description="As `--torch` takes them, or as a list.", examples=["2.7,2.8"]
    )
    baseline: Text | None = Field(
        default=None, description="The build that `check` compares with. Default: the oldest."
    )


class MatrixRun(BaseModel):
    id: UUID
    status: Status
    error: str | None
    waiting: str | None = Field(description="Why the job cannot proceed.")
    repros: list[str]
    torch: str
    device: str
    created: datetime
    updated: datetime


class MatrixRunWithCells(GridJson, MatrixRun):
    """A matrix run and its answer so far."""


def _job(services: TheServices, id: UUID) -> JobRow:
    return services.queue.job("matrix", id)


TheJob = Annotated[JobRow, Depends(_job)]


@router.post("", status_code=202, responses=documented(429))
def start_matrix_run(services: TheServices, body: NewMatrixRun) -> MatrixRunWithCells:
    """Run repros on builds of torch. If the same job is queued or running, it is returned."""
    torch = ",".join(body.torch) if isinstance(body.torch, list) else body.torch
    return get_matrix_run(
        services, services.submitter.matrix(body.repros, torch, body.baseline, run_options_of(body))
    )


@router.get("")
def list_matrix_runs(
    services: TheServices, status: Status | None = None, offset: Offset = 0, limit: Limit = 50
) -> Page[MatrixRun]:
    """List matrix runs, newest first."""
    rows = services.records.page("matrix", status, offset, limit + 1)
    return Page[MatrixRun].of([_summary(services, row) for row in rows], offset, limit)


@router.get("/{id}")
def get_matrix_run(services: TheServices, job: TheJob) -> MatrixRunWithCells:
    """Get a matrix run's status and cells."""
    return MatrixRunWithCells(
        **dict(_summary(services, job)), **dict(answer_of(services, job).to_model())
    )


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_matrix_run(
    services: TheServices, job: TheJob, last_event_id: LastEventId = 0
) -> AsyncIterator[ServerSentEvent]:
    """Stream the events `status`, `progress`, `result` and `waiting`, and finally `end`."""
    async for event in follow(services, job.id, last_event_id):
        yield event


@router.post("/{id}/cancel", responses=documented(409))
def cancel_matrix_run(services: TheServices, id: UUID) -> MatrixRunWithCells:
    """Cancel a matrix run and stop its running repros. Finished results are kept."""
    services.queue.cancel("matrix", id)
    return get_matrix_run(services, services.queue.job("matrix", id))


@router.post("/{id}/retry", status_code=202, responses=documented(409, 429))
def retry_matrix_run(services: TheServices, id: UUID) -> MatrixRunWithCells:
    """Continue a matrix run that failed or was cancelled."""
    return get_matrix_run(services, services.queue.retry("matrix", id))


def answer_of(services: Services, job: JobRow) -> Grid:
    """Return the job's grid so far, with all that `torchbisect matrix` says about one."""
    grid = compared_grid_of(services.store, job)
    if job.status == "cancelled":
        grid.stopped = Stop.INTERRUPTED
    named = JobSpec.model_validate(job.spec).repros
    if len(named) == 1:  # only a matrix of one project is a suite
        repros = [services.store.repros.load(named[0].name, named[0].revision)]
        grid.note_projects(repros)
        if job.status == "done" and not grid.stopped:
            add_pin(services.store, grid, repros, remembered_releases(services.settings))
    return grid


def _summary(services: Services, row: JobRow) -> MatrixRun:
    return MatrixRun.model_validate(
        row.model_dump()
        | row.spec
        | {
            "repros": [each["name"] for each in row.spec["repros"]],
            "waiting": services.queue.waiting(row),
            "created": with_zone(row.created),
            "updated": with_zone(row.updated),
        }
    )
