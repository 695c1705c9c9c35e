"""Read the grid of a matrix job, finished or not."""

from dataclasses import replace
from functools import cache
from uuid import UUID

from packaging.version import Version

from torchbisect.engine.commands.matrix import matrix_resume_line
from torchbisect.engine.matrix.cells import make_cell
from torchbisect.engine.matrix.grid import Grid, Row
from torchbisect.engine.matrix.measuring import with_stored_differences
from torchbisect.engine.matrix.run import to_confirm
from torchbisect.engine.matrix.suites import by_test
from torchbisect.engine.store.jobs import JobRecords, result_ids_of
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import JobRow
from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.builds.versions import stands_for
from torchbisect.runners.repro.header import Header
from torchbisect.service.jobs.spec import JobSpec


def grid_of(store: Store, job_id: UUID) -> Grid:
    return by_test(store, _as_run(store, job_id))


def compared_grid_of(store: Store, job: JobRow) -> Grid:
    """The grid with the differences that the job has measured so far."""
    spec, grid = JobSpec.model_validate(job.spec), grid_of(store, job.id)
    grid.is_partial = job.status != "done"
    if ended := store.answers.get(job.id):
        answer = Answer.model_validate(ended.answer)
        grid.stopped, grid.resume = answer.stopped, answer.resume
    baseline = baseline_of(spec, grid)
    if spec.baseline and not baseline:  # it has not run yet
        return grid
    return with_stored_differences(store, grid, spec.run_options(), baseline)


def baseline_of(spec: JobSpec, grid: Grid) -> Version | None:
    named = [v for v in grid.versions if spec.baseline and stands_for(spec.baseline, v)]
    return max(named, default=None)


def _as_run(store: Store, job_id: UUID) -> Grid:
    places = JobRecords(store.engine, store.project).cells(job_id)
    results = {result.id: result for result in store.results_with(result_ids_of(job_id))}
    header = cache(lambda revision: Header.model_validate(store.header(revision)))
    filled = {}
    for place in places:
        # None if the cell was replaced between the two reads.
        if result := results.get(place.result_id):
            row = Row(place.repro, tuple(place.with_requirements))
            result = replace(result, conditions=replace(result.conditions, with_=row.with_))
            cell = make_cell(
                row.repro, header(result.conditions.revision), result, cached=place.cached
            )
            filled[row, cell.version] = cell
    return Grid.of(filled)


def unconfirmed(store: Store, job_id: UUID) -> dict[str, list[Row]]:
    """For each build, the rows that must still be run cold."""
    grid = _as_run(store, job_id)
    rows: dict[str, list[Row]] = {}
    for row in grid.rows:
        for _, version in to_confirm(grid, row, store):
            rows.setdefault(str(version), []).append(row)
    return rows


def record_time_limit(store: Store, job: JobRow) -> None:
    spec = JobSpec.model_validate(job.spec)
    first, names = spec.repros[0], [each.name for each in spec.repros]
    repro = store.repros.load(first.name, first.revision)
    names = ["."] if repro.project else names
    resume = matrix_resume_line(repro, names, spec.torch, spec.baseline, spec.run_options())
    answer = Answer(id=job.id, stopped=Stop.TIME_LIMIT, resume=resume)
    store.answers.save("matrix", first.name, answer.to_json())
