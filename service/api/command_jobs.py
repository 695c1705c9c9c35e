"""Routes for the jobs that run the commands `shrink`, `workaround` and `triage`."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar
from uuid import UUID

from fastapi import APIRouter, Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field, ValidationError

from torchbisect.engine.commands.answering import ANSWERS, Verb
from torchbisect.engine.inputs.reports.draft import Draft, draft_repro
from torchbisect.engine.inputs.reports.for_triage import draft_for_triage
from torchbisect.engine.inputs.reports.headers import Provenance
from torchbisect.engine.store.sql import with_zone
from torchbisect.engine.store.tables import JobRow
from torchbisect.engine.trials.answer import Status
from torchbisect.runners.common.errors import BadInputError, blaming, explain_invalid
from torchbisect.service.api.common import Limit, Offset, Page, Text, TheServices
from torchbisect.service.api.errors import documented
from torchbisect.service.api.events import LastEventId, follow
from torchbisect.service.api.repros import Code, NewRepro, store_repro
from torchbisect.service.api.run_options import SearchBody, request_of, run_options_of
from torchbisect.service.jobs.services import Services

Answer = TypeVar("Answer")


class NewCommandJob(SearchBody):
    """Give `bisection` alone, or `repro` with the flags of the command of the same name."""

    bisection: UUID | None = Field(default=None, description="A finished one, to go on from.")
    repro: Text | None = Field(default=None, examples=["subclass_backward"])
    revision: Text | None = Field(default=None, description="Default: the current revision.")
    report: Code | None = Field(
        default=None, description="The text of a bug report. Its code is added under `repro`."
    )
    block: Text | None = Field(default=None, description="Which piece of the report's code.")


class CommandJob(BaseModel, Generic[Answer]):
    id: UUID
    kind: Verb
    status: Status
    error: str | None
    waiting: str | None = Field(description="Why the job cannot proceed.")
    repro: str
    created: datetime
    updated: datetime
    answer: Answer | None = Field(description="As `--json` prints it. Null until the job is done.")
    so_far: Answer | None = Field(description="What a job that is not done has found.")
    notes: list[str] = Field(description="What was changed and guessed in its report's code.")


def start(services: Services, kind: Verb, body: NewCommandJob) -> JobRow:
    if body.bisection:
        if others := body.model_fields_set - {"bisection"}:
            field = min(others).rstrip("_")
            raise BadInputError(f"bisection does not go with {field}", field)
        return services.submitter.command_after(kind, body.bisection)
    if body.repro is None:
        raise BadInputError("give repro, or bisection", "repro")
    request, options = request_of(body), run_options_of(body)
    if body.block and body.report is None:
        raise BadInputError("block goes with report", "block")
    draft = None if body.report is None else _add_report(services, kind, body.repro, body)
    return services.submitter.command(kind, body.repro, request, options, body.revision, draft)


def _add_report(services: Services, kind: Verb, name: str, body: NewCommandJob) -> Draft:
    with blaming("report"):
        provenance = Provenance(stranger="a submitted report")
        draft = (draft_for_triage if kind == "triage" else draft_repro)(
            body.report or "", "the report", block=body.block, portable=True, provenance=provenance
        )
    try:
        new = NewRepro(name=name, source=draft.source)
    except ValidationError as error:
        raise BadInputError(explain_invalid(error), "repro") from None
    store_repro(services, name, new, replacing=False)
    return draft


def describe(services: Services, row: JobRow) -> Any:
    stored, is_done = services.store.answers.get(row.id), row.status == "done"
    answer = stored.answer if stored else None
    more = {
        "answer": answer if is_done else None,
        "so_far": None if is_done else answer,
        "notes": row.spec.get("notes", []),
        "repro": row.spec["repros"][0]["name"],
        "waiting": services.queue.waiting(row),
        "created": with_zone(row.created),
        "updated": with_zone(row.updated),
    }
    return _MODELS[row.kind].model_validate(row.model_dump() | more)


_MODELS: dict[str, Any] = {kind: CommandJob[answer] for kind, answer in ANSWERS.items()}  # type: ignore[valid-type]


def _routes(kind: Verb) -> APIRouter:
    routes = APIRouter(prefix=f"/{kind}s", tags=[f"{kind}s"], responses=documented(404))
    model = _MODELS[kind]

    def route(verb: str, *errors: int, **more: Any) -> dict[str, Any]:
        about = {"name": f"{verb}_{kind}", "responses": documented(*errors)}
        return {"response_model": model, **about, **more}

    def the_job(services: TheServices, id: UUID) -> JobRow:
        return services.queue.job(kind, id)

    @routes.post("", **route("start", 409, 429, status_code=202))
    def start_job(services: TheServices, body: NewCommandJob) -> Any:
        """Start the job. If the same one is already queued or running, it is returned."""
        return describe(services, start(services, kind, body))

    @routes.get("", name=f"list_{kind}s", response_model=Page[model])  # type: ignore[valid-type]
    def list_jobs(
        services: TheServices, status: Status | None = None, offset: Offset = 0, limit: Limit = 20
    ) -> Any:
        """List the jobs, newest first."""
        rows = services.records.page(kind, status, offset, limit + 1)
        return Page[Any].of([describe(services, row) for row in rows], offset, limit).model_dump()

    @routes.get("/{id}", **route("get"))
    def get_job(services: TheServices, job: Annotated[JobRow, Depends(the_job)]) -> Any:
        """Get the job's status, and its answer when done."""
        return describe(services, job)

    @routes.get("/{id}/events", name=f"follow_{kind}", response_class=EventSourceResponse)
    async def follow_job(
        services: TheServices,
        job: Annotated[JobRow, Depends(the_job)],
        last_event_id: LastEventId = 0,
    ) -> AsyncIterator[ServerSentEvent]:
        """Stream `status`, `progress`, `result`, `finding` and `waiting`, and finally `end`."""
        async for event in follow(services, job.id, last_event_id):
            yield event

    @routes.post("/{id}/cancel", **route("cancel", 409))
    def cancel_job(services: TheServices, id: UUID) -> Any:
        """Cancel the job and stop its running repro."""
        services.queue.cancel(kind, id)
        return describe(services, the_job(services, id))

    @routes.post("/{id}/retry", **route("retry", 409, 429, status_code=202))
    def retry_job(services: TheServices, id: UUID) -> Any:
        """Continue a job that failed or was cancelled."""
        return describe(services, services.queue.retry(kind, id))

    return routes


router = APIRouter()
for _kind in ANSWERS:
    router.include_router(_routes(_kind))
