"""Run a command in the terminal, and print its findings as they arrive."""

import sys
from collections.abc import Callable
from typing import TypeVar

import typer

from torchbisect.caller import Caller
from torchbisect.engine.answers.layout import document_of
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro
from torchbisect.terminal.answer import AnswerPrinter
from torchbisect.terminal.document import DocumentPrinter
from torchbisect.terminal.live import TerminalProgress

Found = TypeVar("Found", Bisection, Shrunk, Workarounds, Triage)


def answer_with(
    call: Callable[[Caller], Found],
    kind: type[Found],
    options: RunOptions,
    server: str | None = None,
    *,
    as_json: bool,
    markdown: bool = False,
    verbose: bool = False,
) -> None:
    """After Ctrl-C, all that was found is printed too."""
    progress = TerminalProgress()
    printer = AnswerPrinter(
        as_json=as_json, markdown=markdown, verbose=verbose, paused=progress.paused
    )
    steps = DocumentPrinter(verbose=False, stderr=True, paused=progress.paused)
    so_far: Found | None = None

    def on_finding(found: object) -> None:
        nonlocal so_far
        if isinstance(found, kind):
            so_far = found
            printer.update(found)
        elif isinstance(found, Bisection):  # a step of `workaround`
            steps.update(document_of(found))

    def ask(repro: Repro) -> bool:
        with progress.paused():
            progress.say(f"\n{repro.source}")
            question = "This machine cannot keep a stranger's code in. Run it anyway?"
            return sys.stdin.isatty() and typer.confirm(question, err=True)

    may_ask = ask if kind is Triage else None
    try:
        with progress:
            answer = call(Caller(options, server, progress, on_finding, may_ask))
    except KeyboardInterrupt:
        if so_far and not so_far.is_partial:
            printer.finish(so_far)
        raise
    printer.finish(answer)
    raise typer.Exit(answer.exit_status)
