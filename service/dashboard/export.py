"""A grid and its details as one file, which needs no server and runs no script."""

import base64
import hashlib
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from markupsafe import Markup

from torchbisect.engine.bisect.command_lines import run_line
from torchbisect.engine.matrix.cells import Cell, with_flakiness
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.store.rows import build_id
from torchbisect.engine.store.store import Store
from torchbisect.service.dashboard.rendering import FOLDER, render
from torchbisect.service.dashboard.views.answers import ChangeAnswers
from torchbisect.service.dashboard.views.grid_tables import GridTables

STYLES = ("base.css", "grid.css", "details.css")


def grid_as_html(store: Store, grid: Grid) -> str:
    names = {row.repro for row in grid.rows}
    filled = dict(grid.filled)
    for name in names:
        own = {place: cell for place, cell in filled.items() if cell.repro == name}
        builds = {build_id(cell.result.conditions.build) for cell in own.values()}
        runs = [*store.distinct_results(name, builds), *(cell.result for cell in own.values())]
        filled |= zip(own, with_flakiness(own.values(), runs), strict=True)
    grid = replace(grid, filled=filled)
    load = cache(store.repros.load)

    def command(cell: Cell) -> str | None:
        test, conditions = cell.result.test_id, cell.result.conditions
        repro = load(cell.repro.removesuffix(f"::{test}"), conditions.revision)
        return run_line(repro.for_test(test), conditions)

    style = "".join((FOLDER / "static" / name).read_text(encoding="utf-8") for name in STYLES)
    return render(
        "export.html",
        grid=GridTables(grid, ChangeAnswers(store, names)),
        commands={cell.result.id: command(cell) for cell in grid.cells},
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        now=datetime.now(UTC),
        served=False,
    )
