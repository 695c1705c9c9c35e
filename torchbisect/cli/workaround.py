"""`workaround`. The engine is imported when the command runs."""

from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.cli.declared_flags import with_declared_flags
from torchbisect.cli.runs import subject_of
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions


@with_declared_flags()
def workaround(
    *,
    repro: flags.OneRepro = None,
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
    """The command needs --good and --bad, and bisects first unless that answer is stored.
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
