"""Routes for the grid, builds, results and logs."""

from itertools import islice
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from torchbisect.engine.matrix.grid_pages import GridQuery, grid_page
from torchbisect.engine.matrix.models import (
    CellJson,
    ChangeJson,
    DifferenceJson,
    ResultJson,
    result_json,
)
from torchbisect.engine.store.builds import ids_of
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.results.result import Outcome, Result
from torchbisect.service.api import uploads
from torchbisect.service.api.common import Limit, Offset, Page, Text, TheServices
from torchbisect.service.api.errors import documented
from torchbisect.service.jobs.errors import NotFoundError
from torchbisect.service.jobs.services import Services
from torchbisect.service.jobs.spec import Device

router = APIRouter(tags=["results"])
Channel = Literal["release", "candidate", "nightly"]


class GridOut(BaseModel):
    cells: list[CellJson]
    changes: list[ChangeJson] = Field(description="Between the builds of this page.")
    differences: list[DifferenceJson] = Field(description="Of output, time or memory.")
    next_after: str | None = Field(description="`after` for the next repros, if there may be more.")
    next_build_offset: int | None = Field(description="`build_offset` for the older builds.")


class BuildOut(BaseModel):
    package: str
    version: str
    variant: str | None
    kind: Kind
    commit: str | None


class ResultOut(ResultJson):
    repro: str


class Accepted(BaseModel):
    name: str = Field(description="Under which the repro is stored.")
    new: int = Field(description="How many of the results were not stored yet.")


@router.get("/grid")
def get_grid(
    services: TheServices,
    q: Annotated[Text, Query(description="Part of a repro's name.")] = "",
    outcome: Annotated[list[Outcome] | None, Query(description="Rows with such a cell.")] = None,
    channel: Annotated[list[Channel] | None, Query()] = None,
    version: Annotated[list[Text] | None, Query(description="Such as 2.8 or 2.7.1.")] = None,
    device: Device | None = None,
    changes_only: bool = False,
    after: Annotated[Text, Query(description="Repros whose names come after this one.")] = "",
    limit: Limit = 50,
    build_offset: Offset = 0,
    build_limit: Limit = 50,
) -> GridOut:
    """The newest result of each repro on each build: a page of repros, on the newest builds."""
    query = GridQuery(
        text=q,
        outcomes=set(outcome or ()),
        channels=set(map(Kind, channel or ())),
        versions=set(version or ()),
        device=device,
        changes_only=changes_only,
        after=after,
        limit=limit,
        build_offset=build_offset,
        build_limit=build_limit,
    )
    page = grid_page(services.store, query)
    whole = page.grid.to_model()
    return GridOut(
        cells=whole.cells,
        changes=whole.changes,
        differences=whole.differences,
        next_after=page.next_after,
        next_build_offset=page.next_build_offset,
    )


@router.get("/builds")
def list_builds(services: TheServices, offset: Offset = 0, limit: Limit = 200) -> Page[BuildOut]:
    """The builds of torch that have a result, newest first."""
    stored = map(services.store.builds.get, ids_of(services.store.builds.columns()))
    builds = islice((build for build in stored if build.wheel), offset, offset + limit + 1)
    found = [BuildOut.model_validate(build, from_attributes=True) for build in builds]
    return Page[BuildOut].of(found, offset, limit)


@router.get("/results/{id}", responses=documented(404))
def get_result(services: TheServices, id: UUID) -> ResultOut:
    """One run, with its failure and its packages."""
    return ResultOut(
        **dict(result_json(find_result(services, id))), repro=services.store.repro_of(id)
    )


@router.get("/results/{id}/log", response_class=PlainTextResponse, responses=documented(404, 410))
def get_log(services: TheServices, id: UUID) -> str:
    """What the run printed."""
    result = find_result(services, id)
    if not result.log and not services.store.has_log(id):
        raise HTTPException(410, "this log has expired")
    return result.log


@router.post("/uploads")
def upload(services: TheServices, body: uploads.Upload) -> Accepted:
    """Store results from another machine, as `matrix --server` does. It is safe to repeat."""
    name, new = uploads.accept(services.store, services.corpus, body)
    return Accepted(name=name, new=new)


def find_result(services: Services, result_id: UUID) -> Result:
    if result := services.store.result(result_id):
        return result
    raise NotFoundError(f"no result has the id {result_id}", "id")
