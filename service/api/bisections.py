"""Routes for bisections."""

from collections.abc import AsyncIterator
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field

from torchbisect.engine.answers.markdown import render_markdown
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.trials.answer import Status
from torchbisect.engine.trials.recording import note_if_killed
from torchbisect.service.api.common import Limit, Offset, Page, Text, TheServices
from torchbisect.service.api.errors import documented
from torchbisect.service.api.events import LastEventId, follow
from torchbisect.service.api.run_options import SearchBody, request_of, run_options_of
from torchbisect.service.jobs.errors import ConflictError, NotFoundError
from torchbisect.service.jobs.services import Services

router = APIRouter(prefix="/bisections", tags=["bisections"], responses=documented(404))


class NewBisection(SearchBody):
    """Each field is the flag of that name of `torchbisect bisect`."""

    repro: Text = Field(examples=["subclass_backward"])
    revision: Text | None = Field(default=None, description="Default: the current revision.")


class BisectionOut(Bisection):
    waiting: str | None = Field(default=None, description="Why the job cannot proceed.")


class Markdown(PlainTextResponse):
    media_type = "text/markdown"


@router.post("", status_code=202, responses=documented(429))
def start_bisection(services: TheServices, body: NewBisection) -> BisectionOut:
    """Start a bisection. If the same one is already queued or running, it is returned."""
    job = services.submitter.bisection(
        body.repro, request_of(body), run_options_of(body), body.revision
    )
    return get_bisection(services, job.id)


@router.get("")
def list_bisections(
    services: TheServices,
    repro: Text | None = None,
    status: Status | None = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> Page[BisectionOut]:
    """List bisections, including the command line's, the most recently updated first."""
    answers = services.store.bisections.page(repro, status, offset, limit + 1)
    return Page[BisectionOut].of([_out(services, answer) for answer in answers], offset, limit)


@router.get("/{id}")
def get_bisection(services: TheServices, id: UUID) -> BisectionOut:
    """Get a bisection's status, and what it has found. `summary` is its first line."""
    if answer := services.store.bisections.get(id):
        return _out(services, answer)
    raise NotFoundError(f"no bisection has the id {id}", "id")


TheBisection = Annotated[BisectionOut, Depends(get_bisection)]


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_bisection(
    services: TheServices, bisection: TheBisection, last_event_id: LastEventId = 0
) -> AsyncIterator[ServerSentEvent]:
    """Stream `status`, `progress`, `result`, `finding` and `waiting`, and finally `end`."""
    async for event in follow(services, bisection.id, last_event_id, bisection.status):
        yield event


@router.get("/{id}/report", response_class=Markdown, responses=documented(409))
def get_report(bisection: TheBisection) -> str:
    """The answer as Markdown, to paste into an upstream issue."""
    if bisection.status != "done":
        raise ConflictError(f"there is no report, since it is {bisection.status}", "id")
    return render_markdown(bisection)


@router.post("/{id}/cancel", responses=documented(409))
def cancel_bisection(services: TheServices, id: UUID) -> BisectionOut:
    """Cancel a bisection and stop its running repro. Finished results are kept."""
    services.queue.cancel("bisection", id)
    return get_bisection(services, id)


@router.post("/{id}/retry", status_code=202, responses=documented(409, 429))
def retry_bisection(services: TheServices, id: UUID) -> BisectionOut:
    """Continue a bisection that failed or was cancelled. No finished run is repeated."""
    return get_bisection(services, services.queue.retry("bisection", id).id)


def _out(services: Services, answer: dict[str, Any]) -> BisectionOut:
    job = services.records.get(UUID(answer["id"]))
    waiting = services.queue.waiting(job)
    bisection = BisectionOut.model_validate(answer | {"waiting": waiting})
    if job is None:  # a job that was killed is taken up again
        note_if_killed(bisection, services.settings)
    return bisection
