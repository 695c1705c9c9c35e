"""The list of repros, one repro, and its badge."""

from fastapi import APIRouter, Request, Response
from sqlmodel import col

from torchbisect.engine.answers.markdown import as_text
from torchbisect.engine.answers.pins import stored_pins
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.matrix.grid import RowDifference
from torchbisect.engine.matrix.grid_pages import cells_along, repro_page
from torchbisect.engine.matrix.measuring import with_stored_differences
from torchbisect.engine.matrix.stored_grid import stored_grid
from torchbisect.engine.store.builds import ids_of
from torchbisect.engine.store.differences import may_have_a_difference
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import ReproRow
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.builds.catalog import remembered_releases
from torchbisect.runners.repro.repro import COLLECTION
from torchbisect.service.api.common import Offset, TheServices
from torchbisect.service.api.repros import Name
from torchbisect.service.dashboard.pages import Stamp, here, page
from torchbisect.service.dashboard.rendering import render, repro_url
from torchbisect.service.dashboard.routes.grid import BUILDS, build_pages
from torchbisect.service.dashboard.views.answers import ChangeAnswers
from torchbisect.service.dashboard.views.badge import badge
from torchbisect.service.dashboard.views.grid_tables import GridTables

router = APIRouter(prefix="/repros")
_NAMES, _RUNS = 300, 20  # on a page
_RELEASES = 100  # the newest, from which the pin is worked out


@router.get("")
def list_repros(request: Request, services: TheServices, offset: Offset = 0) -> Response:
    corpus, archived = set(services.corpus.names()), set(services.store.repros.names(archived=True))
    is_shown = ~col(ReproRow.name).endswith(COLLECTION)
    stored = services.store.repros.first_names(offset + _NAMES + 1, is_shown)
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
    store = services.store
    cells = cells_along(store, _with_tests(store, name), store.builds.columns())
    text = render("badge.svg", badge=badge(name, cells, _differences_of(store, name)))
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
    names = _with_tests(store, name)
    found = repro_page(store, names, build_offset, BUILDS)
    shown, has_older = found.grid, found.next_build_offset is not None
    older, newer = build_pages(request, build_offset, has_older)
    releases = [column for column in store.builds.columns() if column.kind is Kind.RELEASE]
    is_whole = not (has_older or build_offset)
    grid = shown if is_whole else stored_grid(store, names, ids_of(releases[:_RELEASES]))
    runs = store.results_of(name, offset, _RUNS + 1)
    url = (services.settings.public_url or str(request.base_url)).rstrip("/") + repro_url(name)
    return page(
        request,
        "repro.html",
        stamp=stamp,
        repro=repro,
        record=store.repros.record(name),
        grid=GridTables(
            with_stored_differences(store, shown),
            ChangeAnswers(store, {row.repro for row in shown.rows}),
        ),
        older=older,
        newer=newer,
        pins=stored_pins(grid, remembered_releases(services.settings)),
        bisections=list(map(Bisection.model_validate, store.bisections.page(name, None, 0, _RUNS))),
        runs=runs[:_RUNS],
        following=runs[_RUNS:] and here(request, offset=offset + _RUNS),
        badge_markdown=f"[![{as_text(name)}]({url}/badge.svg)]({url})",
    )


def _differences_of(store: Store, name: str) -> list[RowDifference]:
    """Return those of a script or of one test, among its newest builds and the newest releases."""
    columns = store.builds.columns()
    releases = [column for column in columns if column.kind is Kind.RELEASE][:_RELEASES]
    builds = ids_of([*columns[:BUILDS], *releases])
    if not store.repros.names(col(ReproRow.name) == name, may_have_a_difference(builds)):
        return []
    return stored_grid(store, [name], builds).differences


def _with_tests(store: Store, name: str) -> list[str]:
    return [name, *store.repros.tests_of(name)]
