"""The `torchbisect` command, and the one place where an error becomes a message."""

import gc
import inspect
import os
import signal
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Annotated

import typer

from torchbisect.cli.closed_pipes import ignore_closed_pipes

# A command is the function or the Typer `app` of that name in its module. Its help is this summary
# and then its docstring. Only the module of the command that was called is imported.
COMMANDS = {
    "triage": ("triage", "Give a report or a repro a verdict, a cause and a workaround."),
    "matrix": ("runs", "Run repros on versions of torch, and print the grid."),
    "bisect": ("runs", "Find what broke a repro, and what to pin."),
    "shrink": ("shrink", "Make a repro small, and free of its libraries."),
    "workaround": ("workaround", "Find a setting or a patch that avoids the bug."),
    "add": ("add", "Make a repro from a script, a bug report or a notebook."),
    "show": ("show", "Show stored results, or a stored answer."),
    "builds": ("builds", "List builds of torch with their commits."),
    "images": ("images", "Build the Docker image of each build."),
    "serve": ("service", "Serve the dashboard and the REST API."),
    "worker": ("service", "Run the jobs of a service on this machine."),
    "skill": ("skill", "Print the skill file for coding agents."),
    "doctor": ("doctor", "Check the compiler, disk, indexes, GPU, Docker and sandbox."),
    "cache": ("cache", "List or remove what is cached on disk."),
}


def make_app(loaded: Collection[str]) -> typer.Typer:
    """The commands that are not in `loaded` only appear in the list of commands."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name, (module_name, summary) in COMMANDS.items():
        module = import_module(f"torchbisect.cli.{module_name}") if name in loaded else None
        if module is None:
            app.command(name, help=summary)(lambda: None)
        elif command := getattr(module, name, None):
            app.command(name, help=f"{summary}\n\n{inspect.getdoc(command)}")(command)
        else:
            app.add_typer(module.app, name=name, help=summary)
    return app


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        typer.echo(f"torchbisect {version('torchbisect')}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find which versions of torch break a script, what broke it, and what to pin."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    ignore_closed_pipes()
    called = [word for word in sys.argv[1:] if not word.startswith("-")][:1]
    is_completing = "_TORCHBISECT_COMPLETE" in os.environ  # a shell asks for the flags
    app = make_app(COMMANDS if is_completing else called)
    if not called:
        app(prog_name="torchbisect")
        return

    from torchbisect.runners.common.errors import TorchbisectError, explaining_os_errors
    from torchbisect.runners.common.scratch import remove_abandoned_folders
    from torchbisect.runners.failures.noise import printable

    gc.freeze()  # scanning the imported modules would cost a tenth of a short command
    try:
        with explaining_os_errors():
            remove_abandoned_folders()
            app(prog_name="torchbisect")
    except TorchbisectError as error:
        typer.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(error.exit_status)
