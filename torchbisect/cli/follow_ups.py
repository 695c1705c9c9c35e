"""`shrink`, `workaround` and `triage`. They import the engine when they run."""

from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.cli.declared_flags import with_declared_flags
from torchbisect.cli.runs import subject_of
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions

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
    server: flags.Server = None,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
) -> None:
    """It needs --good and --bad. The same command goes on after an interruption.
    It exits 0 with a small repro, and 3 if the repro is flaky or does not differ.
    """
    from torchbisect.cli.answering import answer_with
    from torchbisect.engine.shrink.answer import Shrunk

    subject = subject_of(repro or [], project, test, [out] if out else [])
    answer_with(
        lambda caller: caller.shrink(subject, request, out),
        Shrunk,
        options,
        server,
        as_json=as_json,
    )


@with_declared_flags()
def workaround(
    *,
    repro: _Repro = None,
    request: Request,
    options: RunOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the best workaround to this file.")
    ] = None,
    server: flags.Server = None,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
) -> None:
    """It needs --good and --bad, and bisects first unless that answer is stored.
    It exits 0 when it finds a workaround, and 3 when it does not.
    """
    from torchbisect.cli.answering import answer_with
    from torchbisect.engine.workaround.answer import Workarounds

    subject = subject_of(repro or [], project, test, [out] if out else [])
    answer_with(
        lambda caller: caller.workaround(subject, request, out),
        Workarounds,
        options,
        server,
        as_json=as_json,
    )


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
    from torchbisect.cli.answering import answer_with
    from torchbisect.engine.answers.triage import Triage

    answer_with(
        lambda caller: caller.triage(given, request, out, block), Triage, options, as_json=as_json
    )
