"""`show`: what is stored. It runs nothing."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from runners.builds.versions import bare_version, stands_for
from runners.common.errors import BadInputError
from runners.common.settings import load_settings
from runners.results.result import Result
from service.bisect.answer import Bisection
from service.matrix.grid import Grid, stored_grid
from service.matrix.measuring import with_stored_differences
from service.store.store import Store
from torchbisect.cli import flags
from torchbisect.terminal.bisection import print_bisection, require_one_format
from torchbisect.terminal.grid import render_matrix
from torchbisect.terminal.output import plain, print_json, print_parts
from torchbisect.terminal.result import full_result_json, render_result


def show(
    subject: Annotated[
        str | None,
        typer.Argument(metavar="[REPRO|ID]", help="A repro, or the id of a result or a bisection."),
    ] = None,
    version: Annotated[
        str | None,
        typer.Argument(metavar="[VERSION]", help="Show the repro's result on this build."),
    ] = None,
    as_json: flags.Json = False,
    markdown: flags.Markdown = False,
    verbose: flags.Verbose = False,
) -> None:
    """With no argument, it shows the whole grid. A repro gives its row, and a version after that
    gives one result with its log.
    """
    require_one_format(as_json=as_json, markdown=markdown)
    with Store(load_settings()) as store:
        found = _find(store, subject, version)
    if isinstance(found, Bisection):
        print_bisection(found, as_json=as_json, markdown=markdown, verbose=verbose)
        return
    if markdown:
        raise BadInputError("--markdown takes the id of a bisection")
    if isinstance(found, list):
        json, parts = (
            {"results": list(map(full_result_json, found))},
            [p for r in found for p in render_result(r)],
        )
    elif found.cells:
        json, parts = found.to_json(), render_matrix(found)
    else:
        json, parts = found.to_json(), [plain("Nothing is stored yet. Run: torchbisect matrix")]
    if as_json:
        print_json(json)
    else:
        print_parts(parts)


def _find(
    store: Store, subject: str | None, version: str | None
) -> Grid | Bisection | list[Result]:
    names = sorted(store.repros.names())
    if subject is None:
        whole = stored_grid(store, sorted(store.repros.names(archived=False)))
        return with_stored_differences(store, whole)
    name = subject if subject in names else Path(subject).stem
    if name not in names:
        return _find_by_id(store, subject)
    grid = stored_grid(store, [name])
    if version is None:
        return with_stored_differences(store, grid)
    matching = [v for v in grid.versions if stands_for(bare_version(version, "torch"), v)]
    if not matching:
        stored = ", ".join(map(str, grid.versions)) or "none"
        raise BadInputError(f"{name} has no stored result on {version}. It has: {stored}")
    results = [store.result(cell.result.id) for cell in grid.cells if cell.version == matching[-1]]
    return [result for result in results if result]


def _find_by_id(store: Store, subject: str) -> Bisection | list[Result]:
    try:
        record_id = UUID(subject)
    except ValueError:
        raise BadInputError(f"no repro named {subject} is stored") from None
    if result := store.result(record_id):
        return [result]
    if answer := store.bisections.get(record_id):
        return Bisection.model_validate(answer)
    raise BadInputError(f"no result or bisection has the id {subject}")
