"""`doctor`: check that this machine can install builds and run repros."""

from dataclasses import asdict

import typer

from torchbisect.cli import flags
from torchbisect.engine.commands.doctor import run_checks
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.terminal.live import TerminalProgress
from torchbisect.terminal.output import plain, print_json, print_parts

_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


def doctor(as_json: flags.Json = False) -> None:
    """The exit status is 3 if something would stop a run."""
    with (
        TerminalProgress() as progress,
        open_pipeline(load_settings(), RunOptions(runner="venv"), progress) as pipeline,
    ):
        checks = run_checks(pipeline)
    if as_json:
        print_json({"checks": [asdict(check) for check in checks]})
    else:
        print_parts(
            plain(f"{check.status:8}", _STYLES[check.status])
            + plain(f"{check.name:10}{check.detail}")
            for check in checks
        )
    raise typer.Exit(3 if any(check.status == "problem" for check in checks) else 0)
