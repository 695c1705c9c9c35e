"""`matrix` and `bisect`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from runners.options import RunOptions, read_variables
from torchbisect.calls import make_request, watched_bisect, watched_matrix
from torchbisect.cli import flags
from torchbisect.cli.files import Files
from torchbisect.subject import Subject
from torchbisect.terminal.bisection import print_bisection, require_one_format
from torchbisect.terminal.grid import render_findings, render_grid
from torchbisect.terminal.live import TerminalProgress
from torchbisect.terminal.output import print_json, print_parts


def matrix(
    repros: Annotated[
        list[str] | None,
        typer.Argument(metavar="[REPRO|FOLDER]...", help="Default: the whole corpus."),
    ] = None,
    torch: flags.Torch = None,
    with_: flags.With = None,
    runner: flags.Runner = None,
    device: flags.Device = "auto",
    python: flags.Python = None,
    timeout: flags.Timeout = None,
    env: flags.Env = None,
    build: flags.Build = False,
    fresh: flags.Fresh = False,
    refresh: flags.Refresh = False,
    cold: flags.Cold = False,
    exclude_newer: flags.ExcludeNewer = None,
    server: flags.Server = None,
    project: flags.Project = None,
    test: flags.Test = None,
    junit: flags.Junit = None,
    summary: flags.Summary = None,
    html: flags.Html = None,
    as_json: flags.Json = False,
) -> None:
    """Run repros on versions of torch, and print the grid.

    Without --torch: 2.7, 2.8 and the latest release. Exits 1 on a failure that is not known, else
    3 on an error, else 0.
    """
    variables = read_variables(env or ())
    options = RunOptions(
        with_ or (),
        runner,
        device,
        python,
        timeout,
        variables,
        build,
        fresh,
        refresh,
        cold,
        exclude_newer,
    )
    files = Files(junit, summary, html)
    wanted = _subject(repros or [], project, test, files.paths)
    with TerminalProgress() as progress:
        grid = watched_matrix(wanted, torch, options, progress, progress.watch, server)
    files.write(grid)
    if as_json:
        print_parts(render_findings(grid), stderr=True)
        print_json(grid.to_json() | {"notices": progress.notices})
    else:
        print_parts(render_grid(grid) + render_findings(grid))
    raise typer.Exit(grid.exit_status)


def bisect(
    repro: Annotated[
        list[str] | None, typer.Argument(metavar="REPRO", help="A script, or a name in the corpus.")
    ] = None,
    good: Annotated[str | None, typer.Option(metavar="VERSION", help="Where it passes.")] = None,
    bad: Annotated[str | None, typer.Option(metavar="VERSION", help="Where it fails.")] = None,
    torch: flags.Torch = None,
    package: Annotated[
        str,
        typer.Option(metavar="NAME", help="Search this package's builds. --torch then pins torch."),
    ] = "torch",
    repo: Annotated[
        str | None, typer.Option(metavar="URL|PATH", help="The package's git repository.")
    ] = None,
    nightly_package: Annotated[
        str | None, typer.Option(metavar="NAME", help="The package's nightly distribution.")
    ] = None,
    match: Annotated[
        str | None, typer.Option(metavar="REGEX", help="The bug is any failure that matches.")
    ] = None,
    any_failure: Annotated[
        bool, typer.Option("--any-failure", help="The bug is any failure at all.")
    ] = False,
    steady: Annotated[
        bool, typer.Option("--steady", help="Skip the repeats that guard against flakiness.")
    ] = False,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long the lines rung may search.")
    ] = None,
    until: Annotated[
        str, typer.Option(metavar="RUNG", help="The last rung: release, nightly, commit or lines.")
    ] = "lines",
    skip: Annotated[
        list[str] | None, typer.Option(metavar="RUNG", help="Leave a rung out.")
    ] = None,
    with_: flags.With = None,
    runner: flags.Runner = None,
    device: flags.Device = "auto",
    python: flags.Python = None,
    timeout: flags.Timeout = None,
    env: flags.Env = None,
    build: flags.Build = False,
    fresh: flags.Fresh = False,
    refresh: flags.Refresh = False,
    cold: flags.Cold = False,
    exclude_newer: flags.ExcludeNewer = None,
    server: flags.Server = None,
    project: flags.Project = None,
    test: flags.Test = None,
    as_json: flags.Json = False,
    markdown: flags.Markdown = False,
) -> None:
    """Find where a repro's behaviour changes, and what to pin.

    A --good that is newer than --bad searches for the fix. With neither, all changes are found.
    Exits 0 when it finds a change, and 3 when it does not.
    """
    variables = read_variables(env or ())
    options = RunOptions(
        with_ or (),
        runner,
        device,
        python,
        timeout,
        variables,
        build,
        fresh,
        refresh,
        cold,
        exclude_newer,
    )
    require_one_format(as_json=as_json, markdown=markdown)
    request = make_request(
        good=good,
        bad=bad,
        package=package,
        torch=torch,
        repo=repo,
        nightly_package=nightly_package,
        until=until,
        skip=skip or (),
        match=match,
        any_failure=any_failure,
        steady=steady,
        budget=budget,
    )
    with TerminalProgress() as progress:
        bisection = watched_bisect(
            _subject(repro or [], project, test), request, options, progress, server
        )
    print_bisection(bisection, as_json=as_json, markdown=markdown)
    raise typer.Exit(bisection.exit_status)


def _subject(
    words: list[str], project: str | None, test: str | None, outputs: Sequence[Path] = ()
) -> Subject:
    """With --project, the words after `--` are its command. The parser has dropped the `--`."""
    if project is None:
        return Subject.of(words, None, (), test=test)
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else words
    return Subject.of(words[: len(words) - len(command)], project, command, outputs, test)
