"""The front page, which shows the grid."""

from functools import lru_cache
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from torchbisect.engine.matrix.grid_pages import GridQuery, grid_page
from torchbisect.engine.store.store import Store
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.results.result import Outcome
from torchbisect.service.api.common import Text, TheServices
from torchbisect.service.api.results import Channel
from torchbisect.service.dashboard.pages import Stamp, here, page
from torchbisect.service.dashboard.views.answers import ChangeAnswers
from torchbisect.service.dashboard.views.grid_tables import GridTables
from torchbisect.service.dashboard.views.recent_changes import RecentChanges, find_recent_changes
from torchbisect.service.jobs.overdue import overdue_jobs
from torchbisect.service.jobs.spec import Device

router = APIRouter()
REPROS, BUILDS = 50, 36  # on a page


class Filters(BaseModel):
    """The grid's filters. Each allows "", because a form sends its empty fields too."""

    q: Text = ""
    outcome: Outcome | Literal[""] = ""
    channel: Channel | Literal[""] = ""
    device: Device | Literal[""] = ""
    changes_only: bool = False
    after: Text = ""
    build_offset: int = Field(default=0, ge=0, le=10**9)

    def query(self) -> GridQuery:
        return GridQuery(
            text=self.q.strip(),
            outcomes=[self.outcome] if self.outcome else [],
            channels=[Kind(self.channel)] if self.channel else [],
            device=self.device or None,
            changes_only=self.changes_only,
            after=self.after,
            limit=REPROS,
            build_offset=self.build_offset,
            build_limit=BUILDS,
        )


@router.get("/")
def show_grid(
    request: Request, services: TheServices, stamp: Stamp, filters: Annotated[Filters, Query()]
) -> Response:
    found = grid_page(services.store, filters.query())
    older, newer = build_pages(request, filters.build_offset, found.next_build_offset is not None)
    is_empty = not found.grid.rows and not services.store.builds.columns()
    return page(
        request,
        "grid.html",
        stamp=stamp,
        filters=filters,
        grid=GridTables(
            found.grid, ChangeAnswers(services.store, {row.repro for row in found.grid.rows})
        ),
        recent=_recent_changes(services.store, stamp),
        is_empty=is_empty,
        corpus=services.corpus.names() if is_empty else [],
        default_torch=services.settings.torch,
        jobs=[(row, services.queue.waiting(row)) for row in services.records.active()],
        overdue=overdue_jobs(services),
        most_overdue=3,
        watch=services.watch,
        older=older,
        newer=newer,
        first=filters.after and here(request, after=None),
        following=found.next_after and here(request, after=found.next_after),
    )


@router.get("/stamp", response_class=PlainTextResponse)
def get_stamp(stamp: Stamp) -> str:
    """Return the store's stamp. A page polls it, and refreshes itself when it changes."""
    return stamp


def build_pages(request: Request, offset: int, has_older: bool) -> tuple[str | None, str | None]:
    """Link to the older and newer builds. Pages overlap by one build, so no change is hidden."""
    older = here(request, build_offset=offset + BUILDS - 1)
    newer = here(request, build_offset=max(offset - BUILDS + 1, 0) or None)
    return older if has_older else None, newer if offset else None


@lru_cache(1)
def _recent_changes(store: Store, _stamp: str) -> RecentChanges:
    return find_recent_changes(store)
