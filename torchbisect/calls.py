"""`matrix` and `bisect` as Python functions. The command line goes through them too."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from runners.common.errors import BadInputError, explain_invalid, explaining_os_errors
from runners.common.progress import Progress
from runners.common.settings import Settings, load_settings
from runners.options import RunOptions
from runners.pipeline.pipeline import Pipeline, open_pipeline
from runners.repro.repro import Repro
from service.bisect.answer import Bisection, Request
from service.bisect.run import run_bisection
from service.matrix.grid import Grid
from service.matrix.run import run_matrix
from service.store.store import Store
from torchbisect.remote import Remote
from torchbisect.subject import ReproName, Subject


class Options(TypedDict, total=False):
    """The run options. Each is the flag of the same name."""

    with_: Sequence[str]
    runner: str | None
    device: str
    python: str | None
    timeout: float | None
    env: Mapping[str, str]
    build: bool
    fresh: bool
    refresh: bool
    cold: bool
    exclude_newer: str | None


def matrix(
    repros: ReproName | Sequence[ReproName] = (),
    *,
    torch: str | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    server: str | None = None,
    **options: Unpack[Options],
) -> Grid:
    """Run repros (files, folders or names in the corpus; by default all) on versions of torch.

    Or run `command`, by default pytest, in the folder `project`.
    """
    names = [repros] if isinstance(repros, str | os.PathLike) else repros
    wanted = Subject.of(names, project, command, test=test)
    return watched_matrix(
        wanted, torch, RunOptions(**options), Progress(), lambda _grid: None, server
    )


def bisect(
    repro: ReproName | None = None,
    *,
    good: str | None = None,
    bad: str | None = None,
    package: str = "torch",
    torch: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    nightly_package: str | None = None,
    until: str = "lines",
    skip: Sequence[str] = (),
    match: str | None = None,
    any_failure: bool = False,
    steady: bool = False,
    budget: float | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    server: str | None = None,
    **options: Unpack[Options],
) -> Bisection:
    """Find where the repro's behaviour changes."""
    request = make_request(
        good=good,
        bad=bad,
        package=package,
        torch=torch,
        repo=repo and os.fspath(repo),
        nightly_package=nightly_package,
        until=until,
        skip=skip,
        match=match,
        any_failure=any_failure,
        steady=steady,
        budget=budget,
    )
    wanted = Subject.of([] if repro is None else [repro], project, command, test=test)
    return watched_bisect(wanted, request, RunOptions(**options), Progress(), server)


def make_request(**values: Any) -> Request:
    try:
        return Request(**values)
    except ValidationError as error:
        raise BadInputError(explain_invalid(error, prefix="--")) from None


def watched_matrix(
    wanted: Subject,
    torch: str | None,
    options: RunOptions,
    progress: Progress,
    watch: Callable[[Grid], None],
    server: str | None = None,
) -> Grid:
    with _workplace(options, progress) as (pipeline, store):
        repros = wanted.load(pipeline.settings, server)
        remote = None if server is None else Remote(server, pipeline.settings)
        if remote:  # a wrong token is to show before the runs, and not after them
            remote.upload(repros[0], [])
        grid = run_matrix(pipeline, store, repros, torch, watch)
        if remote:
            _upload(remote, store, repros, grid, progress)
        return grid


def _upload(
    remote: Remote, store: Store, repros: Sequence[Repro], grid: Grid, progress: Progress
) -> None:
    """Stored results too, so the same command makes up for an upload that failed."""
    new = 0
    with progress.step(f"upload to {remote.url}"):
        for repro in repros:
            results = (store.result(c.result.id) for c in grid.cells if c.repro == repro.name)
            new += remote.upload(repro, [result for result in results if result])
    progress.notice(f"Uploaded to {remote.url}: {new} of {len(grid.cells)} results were new there.")


def watched_bisect(
    wanted: Subject,
    request: Request,
    options: RunOptions,
    progress: Progress,
    server: str | None = None,
) -> Bisection:
    called = wanted.called
    if server is not None:
        settings = load_settings()
        is_file = wanted.project or Path(called).exists() or called.endswith(".py") or "/" in called
        repro = _one_repro(wanted, settings, server) if is_file else called
        return Remote(server, settings).bisect(repro, request, options, progress)
    with _workplace(options, progress) as (pipeline, store):
        store.repros.keep_with_suite(repro := _one_repro(wanted, pipeline.settings, None))
        return run_bisection(pipeline, store, repro, request, called)


def _one_repro(wanted: Subject, settings: Settings, server: str | None) -> Repro:
    repro, *others = wanted.load(settings, server)
    if others:
        raise BadInputError(f"{wanted.called} holds {len(others) + 1} repros, and bisect takes one")
    return repro


@contextmanager
def _workplace(options: RunOptions, progress: Progress) -> Iterator[tuple[Pipeline, Store]]:
    settings = load_settings()
    with (
        explaining_os_errors(),
        open_pipeline(settings, options, progress) as pipeline,
        Store(settings) as store,
    ):
        yield pipeline, store
