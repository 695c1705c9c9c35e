"""`serve` and `worker`. They import the service when they run, so that their help is quick."""

from typing import Annotated

import typer

from torchbisect.runners.common.settings import load_settings


def serve(
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help="The address to bind.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", metavar="PORT", help="0 takes a free one.")] = 8000,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave all runs to other workers.")
    ] = False,
) -> None:
    """The server also runs the jobs, and runs the corpus on each new build of torch."""
    from torchbisect.service.server import processes

    processes.serve(load_settings(), host, port, with_worker=not no_worker)


def worker(
    queue: Annotated[
        list[str] | None,
        typer.Option(metavar="cpu|cuda", help="Default: cpu, and cuda too if there is a GPU."),
    ] = None,
) -> None:
    """A worker needs the same database as the service."""
    from torchbisect.service.server import processes

    processes.work(load_settings(), queue or ())
