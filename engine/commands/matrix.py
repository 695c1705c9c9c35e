"""The command `matrix`. The service spreads the same steps over its workers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from torchbisect.engine.answers.pins import add_pin
from torchbisect.engine.bisect.command_lines import Invocation, flags_of, resume_line
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.matrix.run import run_matrix
from torchbisect.engine.matrix.suites import by_test
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.json_files import JsonFiles
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro


def matrix(
    session: Session,
    repros: Sequence[Repro],
    names: Sequence[str],
    torch: str | None = None,
    baseline: str | None = None,
) -> Grid:
    """`names` are the repros as the user named them."""
    so_far = Grid([], [])
    resume = matrix_resume_line(repros[0], names, torch, baseline, session.options)
    # The runs of a matrix that was stopped count as this one's own.
    starts = JsonFiles(session.pipeline.settings.home / "stopped", datetime)
    key = content_hash(resume, [repro.revision for repro in repros])
    session = replace(session, started=starts.get(key) or session.started)

    def keep(grid: object) -> None:
        nonlocal so_far
        assert isinstance(grid, Grid)
        so_far = grid
        session.found(grid)

    def stopped(why: Stop) -> Grid:
        grid = by_test(session.store, so_far)
        grid.running.clear()
        grid.stopped = why
        grid.resume = resume
        starts.put(key, session.started)
        return grid

    try:
        with session.budget.up_to():
            grid = run_matrix(session.handling_findings(keep), repros, torch, baseline)
    except KeyboardInterrupt:
        session.found(stopped(Stop.INTERRUPTED))
        raise
    if session.budget.ran_out:
        return stopped(Stop.TIME_LIMIT)
    starts.path(key).unlink(missing_ok=True)
    add_pin(session.store, grid, repros, session.pipeline.catalog.published_releases())
    return grid


def matrix_resume_line(
    first: Repro, names: Sequence[str], torch: str | None, baseline: str | None, options: RunOptions
) -> str:
    flags = {"torch": torch, "baseline": baseline, **flags_of(Request(), options), "fresh": None}
    return resume_line("matrix", Invocation.of(first, names, flags), Request())
