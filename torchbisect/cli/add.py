"""`add`: a repro from a script, a report, a notebook or an issue. It runs nothing."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import FILES
from torchbisect.runners.common.settings import load_settings
from torchbisect.terminal.output import plain, print_parts


def add(
    given: Annotated[
        str,
        typer.Argument(metavar="FILE|URL|-", help="A script, report, notebook or GitHub issue."),
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Default: after the input.")
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Default: the corpus setting, or else ./repros."),
    ] = None,
    block: flags.Block = None,
    portable: Annotated[
        bool, typer.Option("--portable", help="Put the chosen device in place of CUDA.")
    ] = False,
) -> None:
    """The repro gets a header. The output says what was changed and guessed. Nothing is run."""
    from torchbisect.engine.inputs.reports.draft import SeveralBlocksError
    from torchbisect.given import as_name, read_input

    settings, source = load_settings(), read_input(given)
    folder = to or settings.corpus or Path("repros")
    target = folder / f"{_checked(name) if name is not None else as_name(source.stem)}.py"
    try:
        draft = source.draft(block=block, portable=portable)
    except SeveralBlocksError as error:
        if given == "-" or not sys.stdin.isatty():
            raise
        print_parts([plain(error.listing)], stderr=True)
        draft = source.draft(block=typer.prompt("Which piece of code", err=True), portable=portable)
    _write(target, draft.source, source.files_beside(draft.source, target.name))
    parts = [plain(f"Wrote {target}", "bold")]
    parts += [plain(f"changed: {text}") for text in draft.changes]
    parts += [plain(f"guessed: {text}") for text in draft.guesses]
    named = {"good": draft.ends.good, "bad": draft.ends.bad}
    ends = {verdict: version for verdict, version in named.items() if version}
    if ends:
        said = " and ".join(f"torch {version} is {verdict}" for verdict, version in ends.items())
        parts.append(plain(f"guessed: According to the report, {said}."))
    parts += [plain(f"warning: {text}", "yellow") for text in draft.warnings]
    parts += [plain(f"skipped: {text}", "yellow") for text in draft.skipped]
    options = [word for verdict, version in ends.items() for word in (f"--{verdict}", version)]
    step = ["bisect" if ends else "matrix", str(target), *options]
    print_parts([*parts, plain(f"Nothing was run. Next: torchbisect {shlex.join(step)}")])


def _checked(name: str) -> str:
    name = name.removesuffix(".py")
    if not (name[:1].isalnum() and name.isprintable()) or "/" in name or "::" in name:
        raise BadInputError(
            f"--name {name!r} must begin with a letter or digit, and hold no / or ::"
        )
    return name


def _write(target: Path, source: str, others: dict[str, bytes]) -> None:
    """Write the repro and the files that its header lists, without replacing any file."""
    if target.exists() and FILES.read_file(target) != source.encode():
        raise BadInputError(f"{target} is there already: choose another --name, or --to")
    files = {target: source.encode()}
    for entry, data in others.items():
        files[place := target.parent / entry] = data
        if place.exists() and FILES.read_file(place) != files[place]:
            raise BadInputError(
                f"the repro needs {entry}, but a different {place} is there already: "
                "choose another folder with --to"
            )
    for place, data in files.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(data)
