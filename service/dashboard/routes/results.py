"""One result, and two side by side."""

from bisect import bisect_left
from collections.abc import Sequence
from uuid import UUID

from fastapi import APIRouter, Request, Response
from packaging.version import Version

from torchbisect.engine.bisect.command_lines import run_line
from torchbisect.engine.matrix.grid import is_on_the_grid
from torchbisect.engine.matrix.grid_pages import cells_along
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.store.builds import StoredVersion
from torchbisect.engine.store.store import Store
from torchbisect.runners.results.result import Result
from torchbisect.service.api.common import TheServices
from torchbisect.service.api.results import find_result
from torchbisect.service.dashboard.pages import page
from torchbisect.service.dashboard.views.answers import fields_to_repeat, setup_of
from torchbisect.service.dashboard.views.comparison import compare_logs, compare_packages

router = APIRouter(prefix="/results")
_MOST_RUNS = 20


@router.get("/{id}")
def show_result(request: Request, services: TheServices, id: UUID) -> Response:
    store, result = services.store, find_result(services, id)
    name, conditions = store.repro_of(id), result.conditions
    is_current = conditions.revision == services.corpus.record(name).revisions[0].id
    same = fields_to_repeat(name, conditions) if is_on_the_grid(result) else None
    older, newer = _neighbours(store, name, result) if is_current else (None, None)
    return page(
        request,
        "result.html",
        name=name,
        result=result,
        command=run_line(store.repros.load(name, conditions.revision), conditions),
        has_log=store.has_log(id),
        is_current=is_current,
        again=same and same | {"torch": conditions.build.version, "fresh": "on"},
        runs=store.results_under(name, conditions, _MOST_RUNS) if conditions.environment else [],
        older=older,
        newer=newer,
    )


@router.get("/{id}/compare/{other}")
def compare_results(request: Request, services: TheServices, id: UUID, other: UUID) -> Response:
    left, right = find_result(services, id), find_result(services, other)
    return page(
        request,
        "compare.html",
        name=services.store.repro_of(id),
        both=(left, right),
        packages=compare_packages(left, right),
        logs=compare_logs(left, right),
    )


def _neighbours(store: Store, name: str, result: Result) -> tuple[Result | None, Result | None]:
    """Return the nearest older and newer results in the same row that have a verdict."""
    if not is_on_the_grid(result):
        return None, None
    own, columns = result.conditions, store.builds.columns()
    version = Version(own.build.version)
    place = bisect_left(columns, True, key=lambda column: column.version <= version)

    def nearest(side: Sequence[StoredVersion]) -> Result | None:
        cells = cells_along(store, [name], side, own.device)
        alike = (cell for cell in cells if setup_of(cell.result) == setup_of(result))
        return next((cell.result for cell in alike if cell.verdict is not Verdict.UNKNOWN), None)

    return nearest(columns[place + 1 :]), nearest(columns[:place][::-1])
