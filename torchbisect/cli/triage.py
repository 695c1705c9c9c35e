"""`triage`. The engine is imported when the command runs."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from torchbisect.cli import flags
from torchbisect.cli.declared_flags import with_declared_flags
from torchbisect.cli.runs import subject_of
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions


def is_log(word: str) -> bool:
    """After --project, the words are a command, unless the first is a file that cannot be run."""
    is_file = word == "-" or (Path(word).is_file() and not os.access(word, os.X_OK))
    return is_file and not word.endswith(".py") and "--" not in sys.argv


@with_declared_flags()
def triage(
    *,
    given: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE|URL|REPRO",
            help="A report, a GitHub issue, a script, or with --project a log of its tests. "
            "Or -- COMMAND, to run it in this folder.",
        ),
    ] = None,
    request: Request,
    options: RunOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Default: NAME_triage, in this folder.")
    ] = None,
    block: flags.Block = None,
    repro: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Run this script of yours, and match it with the report."
        ),
    ] = None,
    verdict_only: Annotated[
        bool, typer.Option("--verdict-only", help="Stop at the verdict and the two releases.")
    ] = False,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
) -> None:
    """The command gives a verdict. It writes a folder with a small repro, a workaround and the
    text of an issue, or with a reply to the reporter. It posts nothing. It exits 0 when it finds a
    change, and 3 when it does not.
    """
    from torchbisect.cli.answering import answer_with
    from torchbisect.engine.answers.triage import Triage
    from torchbisect.triage_input import TriageInput

    words = given or []
    log = words.pop(0) if project and words and is_log(words[0]) else None
    asked = TriageInput(subject_of(words, project, test), log, block, repro, verdict_only)
    answer_with(lambda caller: caller.triage(asked, request, out), Triage, options, as_json=as_json)
