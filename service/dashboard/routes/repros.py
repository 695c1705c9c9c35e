"""The list of repros, one repro, and its badge."""

from fastapi import APIRouter, Request, Response

from runners.builds.catalog import remembered_releases
from runners.repro.repro import COLLECTION
from service.api.common import Offset, TheServices
from service.api.repros import Name
from service.bisect.answer import Bisection
from service.dashboard.pages import Stamp, here, page
from service.dashboard.rendering import render, repro_url
from service.dashboard.routes.grid import BUILDS, build_pages
from service.dashboard.views.answers import Answers
from service.dashboard.views.badge import badge
from service.dashboard.views.grid_tables import GridTables
from service.dashboard.views.pins import pins
from service.matrix.grid import Grid, stored_grid
from service.matrix.measuring import with_stored_differences
from service.reports.markdown import as_text
from service.store.store import Store

router = APIRouter(prefix="/repros")
_NAMES, _RUNS = 300, 20  # on a page


@router.get("")
def list_repros(request: Request, services: TheServices, offset: Offset = 0) -> Response:
    corpus, archived = set(services.corpus.names()), set(services.store.repros.names(archived=True))
    stored = (name for name in services.store.repros.names() if not name.endswith(COLLECTION))
    names = sorted(corpus.union(stored))[offset:]
    return page(
        request,
        "repros.html",
        names=names[:_NAMES],
        corpus=corpus,
        archived=archived,
        following=names[_NAMES:] and here(request, offset=offset + _NAMES),
    )


@router.get("/{name:path}/badge.svg")
def get_badge(services: TheServices, name: Name) -> Response:
    services.corpus.read(name)
    text = render(
        "badge.svg",
        badge=badge(name, stored_grid(services.store, _with_tests(services.store, name))),
    )
    return Response(text, media_type="image/svg+xml", headers={"Cache-Control": "no-cache"})


@router.get("/{name:path}")
def show_repro(
    request: Request,
    services: TheServices,
    stamp: Stamp,
    name: Name,
    build_offset: Offset = 0,
    offset: Offset = 0,
) -> Response:
    store, repro = services.store, services.corpus.read(name)
    grid = stored_grid(store, _with_tests(store, name))
    versions = grid.versions[::-1][build_offset:]
    shown = Grid.of({at: cell for at, cell in grid.filled.items() if at[1] in versions[:BUILDS]})
    older, newer = build_pages(request, build_offset, len(versions) > BUILDS)
    runs = store.results_of(name, offset, _RUNS + 1)
    url = (services.settings.public_url or str(request.base_url)).rstrip("/") + repro_url(name)
    return page(
        request,
        "repro.html",
        stamp=stamp,
        repro=repro,
        record=store.repros.record(name),
        grid=GridTables(
            with_stored_differences(store, shown), Answers(store, {row.repro for row in shown.rows})
        ),
        older=older,
        newer=newer,
        pins=pins(grid, remembered_releases(services.settings)),
        bisections=list(map(Bisection.model_validate, store.bisections.page(name, None, 0, _RUNS))),
        runs=runs[:_RUNS],
        following=runs[_RUNS:] and here(request, offset=offset + _RUNS),
        badge_markdown=f"[![{as_text(name)}]({url}/badge.svg)]({url})",
    )


def _with_tests(store: Store, name: str) -> list[str]:
    others = store.repros.names(archived=False, containing=f"{name}::")
    return [name, *(other for other in others if other.startswith(f"{name}::"))]
