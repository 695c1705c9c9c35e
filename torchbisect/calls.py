"""The commands as Python functions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from torchbisect.caller import Caller
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.image_ends import with_images_as_ends
from torchbisect.engine.bisect.request import Request, make_request
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.runners.options import RunOptions
from torchbisect.subject import ReproName, Subject
from torchbisect.triage_input import TriageInput


class Options(TypedDict, total=False):
    """The fields of `RunOptions`, for type checkers. Each is the flag of the same name."""

    with_: Sequence[str]
    with_requirements: Sequence[str | os.PathLike[str]]
    prepare: str | None
    runner: str | None
    device: str
    card: str | None
    python: str | None
    timeout: float | None
    time_limit: float | None
    only: bool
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
    image: Sequence[str]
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

    Or run `command`, by default pytest, in the folder `project`, by default the current one.
    """
    names = [repros] if isinstance(repros, str | os.PathLike) else repros
    subject = Subject.of(names, project, command, test=test)
    return Caller(RunOptions(**options), server).matrix(subject, torch, baseline)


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
    request, run_options = _split(options)
    return Caller(run_options, server).bisect(_subject(repro, project, command, test), request)


def shrink(
    repro: ReproName | None = None,
    *,
    out: ReproName | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    server: str | None = None,
    **options: Unpack[BisectOptions],
) -> Shrunk:
    """Make the repro small, while it still differs between the versions `good` and `bad`.

    The result is written to `out`, by default NAME_small.py in the current folder.
    """
    request, run_options = _split(options)
    subject = _subject(repro, project, command, test)
    return Caller(run_options, server).shrink(subject, request, _path(out))


def workaround(
    repro: ReproName | None = None,
    *,
    out: ReproName | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    server: str | None = None,
    **options: Unpack[BisectOptions],
) -> Workarounds:
    """Find ways to make the repro act on the version `bad` as it does on `good`.

    The best one is written to `out`, if that is given.
    """
    request, run_options = _split(options)
    subject = _subject(repro, project, command, test)
    return Caller(run_options, server).workaround(subject, request, _path(out))


def triage(
    given: ReproName | None = None,
    *,
    out: ReproName | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    block: str | None = None,
    repro: ReproName | None = None,
    verdict_only: bool = False,
    **options: Unpack[BisectOptions],
) -> Triage:
    """Give a verdict, and write a folder with a report for upstream or a reply to the reporter.

    With `project`, `given` is pytest's log or a JUnit file. `repro` is your script for a report.

    Code from a report or a URL needs `yes` unless a container or namespaces keep it in.
    """
    request, run_options = _split(options)
    log = os.fspath(given) if project is not None and given is not None else None
    subject = _subject(None if log else given, project, command, test)
    asked = TriageInput(subject, log, block, _path(repro), verdict_only)
    return Caller(run_options).triage(asked, request, _path(out))


def _subject(
    repro: ReproName | None, project: ReproName | None, command: Sequence[str], test: str | None
) -> Subject:
    return Subject.of([] if repro is None else [repro], project, command, test=test)


def _path(name: ReproName | None) -> Path | None:
    return None if name is None else Path(name)


def _split(options: BisectOptions) -> tuple[Request, RunOptions]:
    values: dict[str, Any] = dict(options)
    asked = {name: values.pop(name) for name in Request.model_fields if name in values}
    asked |= {
        name: os.fspath(asked[name]) for name in ("repo", "good_env", "bad_env") if asked.get(name)
    }
    return with_images_as_ends(make_request(**asked), RunOptions(**values))
