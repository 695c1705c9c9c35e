"""`matrix` and `bisect` as Python functions. The command line goes through them too."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from torchbisect.engine.answers.pins import add_pin
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.request import Request, make_request
from torchbisect.engine.bisect.run import run_bisection
from torchbisect.engine.commands.suites import bisect_suite
from torchbisect.engine.inputs.environments.reading import snapshot_text
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.matrix.run import run_matrix
from torchbisect.engine.packages.run import bisect_environments
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.budget import Budget
from torchbisect.engine.trials.session import Session
from torchbisect.remote import Remote
from torchbisect.runners.common.errors import BadInputError, explaining_os_errors
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import consent_lacking, open_pipeline
from torchbisect.runners.repro.repro import Repro
from torchbisect.subject import ReproName, Subject

Ask = Callable[[Repro], bool]  # whether a stranger's code may run in a weak sandbox, or in none


class Options(TypedDict, total=False):
    """The fields of `RunOptions`, for type checkers. Each is the flag of the same name."""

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
    check: str | None
    metric: str | None
    tolerance: float | None
    interpreter: Sequence[str | os.PathLike[str]]
    writable: Sequence[str | os.PathLike[str]]
    yes: bool


class BisectOptions(Options, total=False):
    """The fields of `RunOptions` and of `Request`, for type checkers."""

    good: str | None
    bad: str | None
    package: str
    torch: str | None
    repo: str | os.PathLike[str] | None
    nightly_package: str | None
    until: str
    skip: Sequence[str]
    match: str | None
    any_failure: bool
    steady: bool
    budget: float | None
    good_env: str | os.PathLike[str] | None
    bad_env: str | os.PathLike[str] | None


def matrix(
    repros: ReproName | Sequence[ReproName] = (),
    *,
    torch: str | None = None,
    baseline: str | None = None,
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
    subject = Subject.of(names, project, command, test=test)
    return watched_matrix(
        subject, torch, RunOptions(**options), Progress(), lambda _grid: None, server, baseline
    )


def bisect(
    repro: ReproName | None = None,
    *,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    server: str | None = None,
    **options: Unpack[BisectOptions],
) -> Bisection:
    """Find where the repro's behaviour changes. Most calls give the versions `good` and `bad`."""
    request, run_options = split_options(options)
    subject = Subject.of([] if repro is None else [repro], project, command, test=test)
    return watched_bisect(subject, request, run_options, Progress(), server)


def split_options(options: BisectOptions) -> tuple[Request, RunOptions]:
    values: dict[str, Any] = dict(options)
    asked = {name: values.pop(name) for name in Request.model_fields if name in values}
    asked |= {
        name: os.fspath(asked[name]) for name in ("repo", "good_env", "bad_env") if asked.get(name)
    }
    return make_request(**asked), RunOptions(**values)


def watched_matrix(
    subject: Subject,
    torch: str | None,
    options: RunOptions,
    progress: Progress,
    watch: Callable[[Grid], None],
    server: str | None = None,
    baseline: str | None = None,
) -> Grid:
    if server is not None and options.interpreter:
        raise BadInputError("--interpreter does not go with --server, which keeps published builds")
    with explaining_os_errors():
        repros = subject.load(load_settings(), options, server)
    with open_run(options, progress, repros) as session:
        remote = None if server is None else Remote(server, session.pipeline.settings)
        if remote:  # so that a wrong token is reported before the runs, and not after them
            remote.upload(repros[0], [])
        grid = run_matrix(session, repros, torch, watch, baseline)
        catalog = session.pipeline.catalog
        add_pin(grid, repros, catalog.published_releases())
        if remote:
            _upload(remote, session.store, repros, grid, progress)
        return grid


def _upload(
    remote: Remote, store: Store, repros: Sequence[Repro], grid: Grid, progress: Progress
) -> None:
    """Upload reused results too, so that repeating the command completes a failed upload."""
    new = 0
    with progress.step(f"upload to {remote.url}"):
        for repro in repros:
            results = (store.result(c.result.id) for c in grid.cells if c.repro == repro.name)
            new += remote.upload(repro, [result for result in results if result])
    progress.notice(f"Uploaded to {remote.url}: {new} of {len(grid.cells)} results were new there.")


def watched_bisect(
    subject: Subject,
    request: Request,
    options: RunOptions,
    progress: Progress,
    server: str | None = None,
) -> Bisection:
    called, texts = subject.called, None
    if request.good_env and request.bad_env:
        with explaining_os_errors():
            texts = snapshot_text(request.good_env), snapshot_text(request.bad_env)
    if server is not None:
        settings = load_settings()
        if texts:
            request = request.model_copy(update={"good_env": texts[0], "bad_env": texts[1]})
        is_file = (
            subject.project or Path(called).exists() or called.endswith(".py") or "/" in called
        )
        repro = load_one(subject, options, server) if is_file else called
        return Remote(server, settings).bisect(repro, request, options, progress)
    repro = load_one(subject, options)
    with open_run(options, progress, [repro]) as session:
        session.store.repros.keep_with_suite(repro)
        if texts:
            return bisect_environments(session, repro, request, texts, called)
        arguments = session, repro, request, called
        return bisect_suite(*arguments) or run_bisection(*arguments)


def load_one(subject: Subject, options: RunOptions, server: str | None = None) -> Repro:
    called = subject.called
    with explaining_os_errors():
        repro, *others = subject.load(load_settings(), options, server)
    if others:
        raise BadInputError(f"{called} holds {len(others) + 1} repros, and this command takes one")
    return repro


@contextmanager
def open_run(
    options: RunOptions, progress: Progress, repros: Sequence[Repro], ask: Ask | None = None
) -> Iterator[Session]:
    settings = load_settings()
    with explaining_os_errors(), ExitStack() as held:
        pipeline = held.enter_context(
            open_pipeline(settings, options, progress, repros, is_local=True)
        )
        for repro in repros:
            if ask and consent_lacking(pipeline, repro) and ask(repro):
                agreed = replace(options, yes=True)
                pipeline = held.enter_context(pipeline.with_options(agreed, repros))
            if why := consent_lacking(pipeline, repro):
                raise BadInputError(why)
        yield Session(pipeline, held.enter_context(Store(settings)), Budget(None, progress))
