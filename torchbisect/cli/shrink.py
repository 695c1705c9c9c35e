"""`shrink`. The engine is imported when the command runs."""

from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.cli.declared_flags import with_declared_flags
from torchbisect.cli.runs import subject_of
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions


@with_declared_flags()
def shrink(
    *,
    repro: flags.OneRepro = None,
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
    """The command needs --good and --bad, and goes on after an interruption.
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
