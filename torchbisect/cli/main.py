"""The `torchbisect` command, and the one place where an error becomes a message."""

import gc
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from runners.common.errors import TorchbisectError, explaining_os_errors
from runners.failures.noise import printable
from torchbisect.cli import add, builds, cache, doctor, images, runs, service, show

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: list[Callable[..., None]] = [
    runs.matrix,
    runs.bisect,
    add.add,
    show.show,
    builds.builds,
    images.images,
    service.serve,
    service.worker,
    doctor.doctor,
]
for command in _COMMANDS:
    app.command()(command)
app.add_typer(cache.app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"torchbisect {version('torchbisect')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find which versions of torch break a script, what broke it, and what to pin."""


def main() -> None:
    gc.freeze()  # what was imported stays, and searching it again costs a tenth of a short command
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    try:
        with explaining_os_errors():
            app(prog_name="torchbisect")
    except TorchbisectError as error:
        typer.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(error.exit_status)
