"""`shrink`, `workaround` and `triage`. They import the engine when they run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.cli.declared_flags import with_declared_flags
from torchbisect.cli.runs import subject_of
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro

_Repro = Annotated[
    list[str] | None, typer.Argument(metavar="REPRO", help="A script, or a name in the corpus.")
]


@with_declared_flags()
def shrink(
    *,
    repro: _Repro = None,
    request: Request,
    options: RunOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: NAME_small.py, in this folder.")
    ] = None,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
) -> None:
    """It needs --good and --bad. The same command goes on after an interruption.
    It exits 0 with a small repro, and 3 if the repro is flaky or does not differ.
    """
    from torchbisect.follow_ups import watched_shrink
    from torchbisect.terminal.answer import AnswerPrinter
    from torchbisect.terminal.live import TerminalProgress

    subject = subject_of(repro or [], project, test, [out] if out else [])
    with TerminalProgress() as progress:
        shrunk = watched_shrink(subject, request, options, progress, out)
    AnswerPrinter(as_json=as_json).finish(shrunk)


@with_declared_flags()
def workaround(
    *,
    repro: _Repro = None,
    request: Request,
    options: RunOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the best workaround to this file.")
    ] = None,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
) -> None:
    """It needs --good and --bad, and bisects first unless that answer is stored.
    It exits 0 when it finds a workaround, and 3 when it does not.
    """
    from torchbisect.follow_ups import watched_workaround
    from torchbisect.terminal.answer import AnswerPrinter
    from torchbisect.terminal.live import TerminalProgress

    subject = subject_of(repro or [], project, test, [out] if out else [])
    with TerminalProgress() as progress:
        found = watched_workaround(subject, request, options, progress, out)
    AnswerPrinter(as_json=as_json).finish(found, str(out) if out else None)
    raise typer.Exit(found.exit_status)


@with_declared_flags()
def triage(
    *,
    given: Annotated[
        str,
        typer.Argument(metavar="FILE|URL|REPRO", help="A report, a GitHub issue or a script."),
    ],
    request: Request,
    options: RunOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Default: NAME_triage, in this folder.")
    ] = None,
    block: flags.Block = None,
    as_json: flags.Json = False,
) -> None:
    """It writes a folder with a small repro, a workaround and the text of an issue.
    It posts nothing. It exits 0 when it finds a change, and 3 when it does not.
    """
    from torchbisect.terminal.answer import AnswerPrinter
    from torchbisect.terminal.live import TerminalProgress
    from torchbisect.triaging import watched_triage

    def ask(repro: Repro) -> bool:
        with progress.paused():
            progress.say(f"\n{repro.source}")
            question = "This machine cannot keep a stranger's code in. Run it anyway?"
            return sys.stdin.isatty() and typer.confirm(question, err=True)

    with TerminalProgress() as progress:
        found = watched_triage(given, request, options, progress, out, block, ask)
    AnswerPrinter(as_json=as_json).finish(found)
    raise typer.Exit(found.exit_status)
