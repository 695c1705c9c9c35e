"""`cache`: list the cache's entries and free disk space."""

from typing import Annotated

import typer
from pydantic import ByteSize, TypeAdapter, ValidationError

from torchbisect.cli import flags
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.environments.cache import readable
from torchbisect.runners.pipeline.cache import open_cache
from torchbisect.terminal.live import TerminalProgress
from torchbisect.terminal.output import plain, print_json, print_parts, table

app = typer.Typer(
    help="List or prune cached environments, clones, compiled wheels and Docker volumes.",
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_entries()


@app.command("list")
def list_entries(as_json: flags.Json = False) -> None:
    """List the cache's entries, the least recently used first."""
    cache = open_cache(load_settings(), TerminalProgress())
    cache.forget_missing_images()
    entries = [(entry, cache.size(entry)) for entry in cache.entries()]
    if as_json:
        listed = [
            {
                "kind": e.kind,
                "label": e.label,
                "bytes": size,
                "last_used": e.last_used.isoformat(),
                "in_use": e.in_use,
            }
            for e, size in entries
        ]
        totals = {"folder": str(cache.root), "bytes": cache.size(), "budget": cache.budget}
        environments = [each for each in listed if each["kind"] == "environment"]
        others = [each for each in listed if each["kind"] != "environment"]
        print_json({"environments": environments, "others": others} | totals)
        return
    rows = [
        [
            e.label,
            readable(size),
            "in use" if e.in_use else f"{e.last_used.astimezone():%Y-%m-%d %H:%M}",
        ]
        for e, size in entries
    ]
    total = f"{readable(cache.size())} of {readable(cache.budget)} in {cache.root}"
    parts = [table(["entry", "size", "last used"], rows)] if rows else []
    print_parts([*parts, plain(f"{total} (shared files count once)")])


@app.command()
def prune(
    to: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 10GB. Default: the budget.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove every entry that is not in use.")
    ] = False,
) -> None:
    """Remove leftovers, then the least recently used entries. Results are kept."""
    with TerminalProgress() as progress:
        cache = open_cache(load_settings(), progress)
        try:
            limit = cache.budget if to is None else TypeAdapter(ByteSize).validate_python(to)
        except ValidationError:
            raise BadInputError(f"--to takes a size such as 10GB, not {to!r}") from None
        before = cache.size()
        cache.clear_leftovers()
        cache.trim(0 if everything else limit)
    after = cache.size()
    in_use = [
        plain(f"In use, and kept: {entry.label}") for entry in cache.entries() if entry.in_use
    ]
    print_parts(
        [*in_use, plain(f"Freed {readable(max(before - after, 0))}; {readable(after)} left.")]
    )
