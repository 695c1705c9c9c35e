"""`shrink` and `workaround` as Python functions. The command line goes through them too."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from torchbisect import outputs
from torchbisect.calls import BisectOptions, load_one, open_run, split_options
from torchbisect.engine.bisect.pair import require_both_ends
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.run import stored_or_new_bisection
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.shrink.run import run_shrink
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.engine.workaround.run import run_workaround
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.options import RunOptions
from torchbisect.subject import ReproName, Subject


def shrink(
    repro: ReproName | None = None,
    *,
    out: ReproName | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    **options: Unpack[BisectOptions],
) -> Shrunk:
    """Make the repro small, while it still differs between the versions `good` and `bad`.

    The result is written to `out`, by default NAME_small.py in the current folder.
    """
    subject = Subject.of([] if repro is None else [repro], project, command, test=test)
    return watched_shrink(subject, *split_options(options), Progress(), outputs.as_path(out))


def workaround(
    repro: ReproName | None = None,
    *,
    out: ReproName | None = None,
    project: ReproName | None = None,
    command: Sequence[str] = (),
    test: str | None = None,
    **options: Unpack[BisectOptions],
) -> Workarounds:
    """Find ways to make the repro act on the version `bad` as it does on `good`.

    The best one is written to `out`, if that is given.
    """
    subject = Subject.of([] if repro is None else [repro], project, command, test=test)
    return watched_workaround(subject, *split_options(options), Progress(), outputs.as_path(out))


def watched_shrink(
    subject: Subject, request: Request, options: RunOptions, progress: Progress, out: Path | None
) -> Shrunk:
    require_both_ends(request, "shrink")
    repro = load_one(subject, options)
    outputs.require_writable(out, repro, subject.project)
    with open_run(options, progress, [repro]) as session:
        session.store.repros.keep_with_suite(repro)
        on_best = partial(outputs.write, out) if out else lambda _source: None
        shrunk = run_shrink(session, repro, request, on_best)
        out = out or outputs.unused_file(f"{outputs.stem_of(repro)}_small", shrunk.source)
        outputs.write(out, shrunk.source)
    return shrunk.model_copy(update={"path": str(out)})


def watched_workaround(
    subject: Subject, request: Request, options: RunOptions, progress: Progress, out: Path | None
) -> Workarounds:
    require_both_ends(request, "workaround")
    repro = load_one(subject, options)
    outputs.require_writable(out, repro, subject.project)
    with open_run(options, progress, [repro]) as session:
        session.store.repros.keep_with_suite(repro)
        bisect = partial(stored_or_new_bisection, session, repro, called=subject.called)
        found = run_workaround(session, repro, request, bisect)
        if out and found.workarounds:
            outputs.write(out, outputs.text_of(found.workarounds[0]))
    return found
