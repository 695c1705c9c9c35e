"""The pages of shrinks, workarounds and triages, and the buttons that start them."""

from collections.abc import Callable
from uuid import UUID

from fastapi import APIRouter, Request, Response

from torchbisect.engine.commands.answering import ANSWERS, Verb
from torchbisect.service.api.command_jobs import describe
from torchbisect.service.api.common import TheServices
from torchbisect.service.dashboard.pages import Stamp, go_to, page
from torchbisect.service.dashboard.routes.jobs import latest_progress

router = APIRouter()


@router.post("/bisections/{id}/next/{kind}")
def start_after_bisection(services: TheServices, id: UUID, kind: Verb) -> Response:
    return go_to(f"/{kind}s/{services.submitter.command_after(kind, id).id}")


def _page_of(kind: Verb) -> Callable[..., Response]:
    def show(request: Request, services: TheServices, stamp: Stamp, id: UUID) -> Response:
        row = services.queue.job(kind, id)
        return page(
            request,
            "command_job.html",
            stamp=stamp,
            job=describe(services, row),
            bisection_id=row.spec["bisection_id"],
            progress_lines=latest_progress(services, row),
        )

    return show


for _kind in ANSWERS:
    router.get(f"/{_kind}s/{{id}}")(_page_of(_kind))
