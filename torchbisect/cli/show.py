"""`show`: what is stored. It runs nothing."""

import shlex
from itertools import islice
from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from torchbisect.cli import flags
from torchbisect.engine.answers.layout import document_of
from torchbisect.engine.commands.stored_answers import (
    StoredAnswer,
    stored_answer,
    unfinished_answers,
)
from torchbisect.engine.matrix.grid_pages import (
    GridPage,
    GridQuery,
    grid_page,
    repro_page,
)
from torchbisect.engine.matrix.measuring import with_stored_differences
from torchbisect.engine.matrix.stored_grid import stored_grid
from torchbisect.engine.store.names import name_of_file
from torchbisect.engine.store.store import Store
from torchbisect.runners.builds.version_text import bare_version
from torchbisect.runners.builds.versions import stands_for
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings, load_settings
from torchbisect.runners.results.result import Result
from torchbisect.terminal.answer import AnswerPrinter, print_grid_page
from torchbisect.terminal.output import plain, print_json, print_parts
from torchbisect.terminal.result import full_result_json, render_result

REPROS, BUILDS = 50, 40  # on a page
Found = GridPage | StoredAnswer | list[Result]


def show(
    subject: Annotated[
        str | None,
        typer.Argument(metavar="[REPRO|ID]", help="A repro, or the id of a result or an answer."),
    ] = None,
    version: Annotated[
        str | None,
        typer.Argument(metavar="[VERSION]", help="Show the repro's result on this build."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every repro on every build, as --json does.")
    ] = False,
    after: Annotated[
        str, typer.Option(metavar="NAME", help="Show the repros whose names follow this one.")
    ] = "",
    build_offset: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=10**9, help="Leave out the N newest builds."),
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Read the answer with this id from a service.")
    ] = None,
    as_json: flags.Json = False,
    markdown: flags.Markdown = False,
    verbose: flags.Verbose = False,
) -> None:
    """With no argument, it shows the grid: the first 50 repros on the 40 newest builds. A repro
    gives its row and its unfinished answers, and a version after that gives one result with its
    log.
    """
    printer = AnswerPrinter(as_json=as_json, markdown=markdown, verbose=verbose)
    names_a_page = bool(after) or build_offset is not None
    if everything and names_a_page:
        raise BadInputError("--all does not go with --after or --build-offset")
    page = GridQuery(after=after, limit=REPROS, build_offset=build_offset or 0, build_limit=BUILDS)
    is_whole = everything or (as_json and not names_a_page)
    settings = load_settings()
    if server is not None:
        printer.finish(_remote_answer(server, settings, subject))
        return
    with Store(settings) as store:
        name = _stored_name(store, subject)
        if subject is not None and name is None:
            found: Found = _find_by_id(store, settings, subject)
        else:
            found = _find(store, name, version, None if is_whole else page)
        is_grid = isinstance(found, GridPage) and not names_a_page
        unfinished = unfinished_answers(store, settings, name) if is_grid else []
    if isinstance(found, StoredAnswer):
        printer.finish(found)
    elif markdown:
        raise BadInputError("--markdown takes the id of an answer, such as a bisection's")
    elif isinstance(found, list) and as_json:
        print_json({"results": list(map(full_result_json, found))})
    elif isinstance(found, list):
        print_parts([part for result in found for part in render_result(result)])
    elif as_json:
        more = {"next_after": found.next_after, "next_build_offset": found.next_build_offset}
        answers = {"unfinished": [each.to_json() for each in unfinished]}
        print_json(found.grid.to_json() | (more if names_a_page else answers))
    else:
        _print_page(found, page, subject, is_first=not names_a_page)
        _print_unfinished(unfinished, in_full=name is not None)


def _print_unfinished(answers: list[StoredAnswer], *, in_full: bool) -> None:
    for answer in answers:
        print_parts([plain("")])
        if in_full:
            AnswerPrinter().finish(answer)
        else:
            lines = [
                f"Unfinished: {document_of(answer).headline}",
                f"  torchbisect show {answer.id}",
            ]
            print_parts(map(plain, lines))


def _remote_answer(server: str, settings: Settings, subject: str | None) -> StoredAnswer:
    from torchbisect.remote import Remote

    try:
        answer_id = UUID(subject or "")
    except ValueError:
        raise BadInputError("with --server, `show` takes the id of an answer") from None
    return Remote(server, settings, Progress()).answer(answer_id)


def _print_page(found: GridPage, page: GridQuery, subject: str | None, *, is_first: bool) -> None:
    def command(after: str, build_offset: int) -> str:
        words = ["torchbisect", "show", *filter(None, [subject])]
        if after:
            words += ["--after", after]
        if build_offset:
            words += ["--build-offset", str(build_offset)]
        return shlex.join(words)

    more = []
    if found.next_after:
        more.append(f"More repros: {command(found.next_after, page.build_offset)}")
    if found.next_build_offset:  # pages overlap by one build, so that no change is hidden
        more.append(f"Older builds: {command(page.after, found.next_build_offset - 1)}")
    if found.grid.rows:
        print_grid_page(found.grid, is_whole=is_first and not more)
        parts = []
    elif is_first and not more:
        parts = [plain("Nothing is stored yet. Run: torchbisect matrix")]
    else:
        parts = [plain("This page of the grid has no results.")]
    if more:
        parts.append(plain("The grid has more pages. Add --all to see all of it."))
    print_parts([*parts, *map(plain, more)])


def _stored_name(store: Store, subject: str | None) -> str | None:
    """A script's path stands for its name."""
    if not subject:
        return None
    if subject.endswith(".py") and (own := name_of_file(store.repros, Path(subject))):
        return own
    return next(filter(store.repros.record, [subject, Path(subject).stem]), None)


def _find(store: Store, name: str | None, version: str | None, page: GridQuery | None) -> Found:
    """Without `page`, a grid is read whole."""
    if name and version is not None:
        return _results_on(store, name, version)
    if page is None:
        names = _with_tests(store, name) if name else sorted(store.repros.names(archived=False))
        found = GridPage(stored_grid(store, names), None, None)
    elif name:
        found = repro_page(store, _with_tests(store, name), page.build_offset, page.build_limit)
    else:
        found = grid_page(store, page)
    with_stored_differences(store, found.grid)
    return found


def _with_tests(store: Store, name: str) -> list[str]:
    return [name, *store.repros.tests_of(name)]


def _results_on(store: Store, name: str, version: str) -> list[Result]:
    """The results on the newest build that the version stands for."""
    columns, wanted = store.builds.columns(), bare_version(version, "torch")
    named = [column for column in columns if stands_for(wanted, column.version)]
    for column in store.builds.with_results([name], named):
        # A whole suite has no cell, and nor has a run with a forced backend or mixed packages.
        shown = [cell.result for cell in stored_grid(store, [name], column.ids).cells]
        others = store.distinct_results(name, column.ids)[:1]
        return [result for each in shown or others if (result := store.result(each.id))]
    tested = [c.version for c in islice(store.builds.with_results([name], columns), BUILDS + 1)]
    stored = ", ".join(map(str, reversed(tested[:BUILDS])))
    if len(tested) > BUILDS:
        stored = f"..., {stored}"
    raise BadInputError(f"{name} has no stored result on {version}. It has: {stored or 'none'}")


def _find_by_id(store: Store, settings: Settings, subject: str) -> Found:
    try:
        record_id = UUID(subject)
    except ValueError:
        raise BadInputError(f"no repro named {subject} is stored") from None
    if result := store.result(record_id):
        return [result]
    if answer := stored_answer(store, settings, record_id):
        return answer
    raise BadInputError(f"no result or answer has the id {subject}")
