"""Routes for repros."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from torchbisect.engine.matrix.models import ResultJson, result_json
from torchbisect.engine.store.repros import Revision
from torchbisect.runners.common.errors import blaming
from torchbisect.runners.repro.repro import repro_from_files
from torchbisect.service.api.common import NO_NUL, Body, Limit, Offset, Page, Text, TheServices
from torchbisect.service.api.errors import documented
from torchbisect.service.api.uploads import LONGEST_SOURCE, MOST_FILES, ReproName
from torchbisect.service.jobs.services import Services

router = APIRouter(prefix="/repros", tags=["repros"], responses=documented(404))
Name = Annotated[str, Path(max_length=2000, pattern=NO_NUL)]
Code = Annotated[str, Field(max_length=LONGEST_SOURCE)]


class Source(Body):
    source: Code = Field(
        description="The script.", examples=["import torch\nassert torch.ones(1)\n"]
    )
    files: dict[Text, Code] = Field(
        default={}, max_length=MOST_FILES, description="The files its header lists, by path."
    )


class NewRepro(Source):
    name: ReproName = Field(examples=["my_repro"])


class ReproOut(BaseModel):
    name: str
    revision: str
    archived: bool
    issue: str | None
    dependencies: list[str]
    source: str
    files: list[str]
    revisions: list[Revision] = Field(description="The current one first.")


class Names(BaseModel):
    items: list[str]
    next_after: str | None = Field(description="Null on the last page.")


@router.get("")
def list_repros(
    services: TheServices,
    q: Annotated[Text, Query(description="Part of the name.")] = "",
    archived: bool = False,
    after: Text = "",
    limit: Limit = 200,
) -> Names:
    """List the names of the stored repros, and of those in the corpus."""
    services.corpus.store_new_files()
    names = services.store.repros.names(
        archived=archived, containing=q, after=after, limit=limit + 1
    )
    return Names(items=names[:limit], next_after=names[limit - 1] if len(names) > limit else None)


@router.post(
    "",
    status_code=201,
    responses={200: {"model": ReproOut, "description": "It was there already."}} | documented(409),
)
def add_repro(services: TheServices, body: NewRepro, response: Response) -> ReproOut:
    """Add a repro to the service's corpus. Nothing is run."""
    response.status_code = 201 if store_repro(services, body.name, body, replacing=False) else 200
    return get_repro(services, body.name)


@router.get("/{name:path}/results")
def list_results(
    services: TheServices, name: Name, offset: Offset = 0, limit: Limit = 50
) -> Page[ResultJson]:
    """List a repro's results for all its revisions, newest first."""
    services.corpus.record(name)
    results = services.store.results_of(name, offset, limit + 1)
    return Page[ResultJson].of(list(map(result_json, results)), offset, limit)


@router.get("/{name:path}")
def get_repro(services: TheServices, name: Name) -> ReproOut:
    """Get a repro's current source and its revisions."""
    record = services.corpus.record(name)
    repro = services.store.repros.load(name, record.revisions[0].id)
    return ReproOut(
        name=name,
        revision=record.revisions[0].id,
        archived=record.archived,
        issue=repro.header.options.issue,
        dependencies=repro.header.dependencies,
        source=repro.source,
        files=list(repro.files)[1:],
        revisions=list(record.revisions),
    )


@router.put("/{name:path}")
def update_repro(services: TheServices, name: Name, body: Source) -> ReproOut:
    """Add a new revision of a repro. The grid then shows only that revision's results."""
    services.corpus.record(name)
    store_repro(services, name, body, replacing=True)
    return get_repro(services, name)


@router.delete("/{name:path}")
def archive_repro(services: TheServices, name: Name) -> ReproOut:
    """Archive a repro: hide it from the grid, and stop running it on new builds.

    Nothing is deleted. Add the repro again to restore it.
    """
    services.corpus.record(name)
    services.store.repros.archive(name)
    return get_repro(services, name)


def store_repro(services: Services, name: str, body: Source, *, replacing: bool) -> bool:
    with blaming("source"):
        files = {path: text.encode() for path, text in body.files.items()}
        repro = repro_from_files(name, body.source.encode(), files)
    return services.corpus.add(repro, replacing=replacing)
