"""The tasks of a job, which workers run. A repeated task stores nothing twice."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import UUID

from packaging.version import Version
from pydantic import BaseModel

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.run import run_bisection, stored_or_new_bisection
from torchbisect.engine.commands.triage import run_triage
from torchbisect.engine.matrix.fill import fill_cell
from torchbisect.engine.matrix.grid import Row
from torchbisect.engine.matrix.measuring import measure_differences
from torchbisect.engine.packages.run import bisect_environments
from torchbisect.engine.shrink.run import run_shrink
from torchbisect.engine.store.jobs import JobRecords
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import JobCellRow, JobRow
from torchbisect.engine.trials.budget import Budget
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround.run import run_workaround
from torchbisect.runners.builds.versions import select_versions
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.parallel import in_parallel
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.pipeline.pipeline import Pipeline, open_pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Outcome
from torchbisect.service.jobs.matrix_runs import baseline_of, grid_of
from torchbisect.service.jobs.overdue import MOST_ATTEMPTS
from torchbisect.service.jobs.progress import JobProgress
from torchbisect.service.jobs.spec import JobSpec


class JobTasks:
    def __init__(
        self, settings: Settings, store: Store, job: JobRow, progress: JobProgress
    ) -> None:
        self._settings = settings
        self._store = store
        self._job = job
        self._progress = progress
        self._spec = JobSpec.model_validate(job.order)

    def run(self, name: str, *arguments: Any) -> Any:
        """Queued jobs store these names with their arguments and answers, so none may change."""
        tasks: dict[str, Callable[..., Any]] = {
            "plan": self._plan,
            "build": self._build,
            "compare": self._compare,
            "bisect": self._bisect,
            "follow up": self._follow_up,
        }
        return tasks[name](*arguments)

    def _plan(self) -> dict[str, Any]:
        """Choose the versions and the Python once, so that all workers use the same."""
        with self._pipeline() as pipeline:
            versions = select_versions(
                ";".join(filter(None, [self._spec.torch, self._spec.baseline])),
                pipeline.indexes.catalog,
            )
            python = pipeline.planner.choose_target(list(self._repros().values()), versions).python
        return {"versions": list(map(str, versions)), "python": python, "compare": True}

    def _build(self, plan: dict[str, Any], version: str, confirm: list[Any] | None) -> None:
        """Run every row on one build, or run only the rows in `confirm` again, cold."""
        repros, job = self._repros(), self._job
        records = JobRecords(self._store.engine, job.project)
        with self._pipeline(python=plan["python"]) as pipeline:
            target = pipeline.planner.choose_target([], list(map(Version, plan["versions"])))
            rows = [
                Row(name, with_) for name in repros for with_ in pipeline.options.combinations()
            ]

            filled = {cell.place: cell.result_id for cell in records.cells(job.id)}

            def fill(row: Row) -> None:
                place = content_hash(row.repro, row.with_, version)
                earlier = self._store.result(filled[place]) if place in filled else None
                if confirm is None and earlier and earlier.outcome is not Outcome.ERROR:
                    return  # a retry keeps finished cells, even with `fresh`
                cell = fill_cell(
                    self._session(pipeline),
                    repros[row.repro],
                    Version(version),
                    FixedInputs(target, row.with_),
                    warm=confirm is None,
                    result_id=UUID(content_hash(str(job.id), job.attempt, place, confirm is None)),
                )
                records.set_cell(
                    JobCellRow(
                        job_id=job.id,
                        place=place,
                        repro=row.repro,
                        with_requirements=list(row.with_),
                        result_id=cell.result.id,
                        cached=cell.cached,
                    )
                )

            to_run = [r for r in rows if confirm is None or [r.repro, list(r.with_)] in confirm]
            in_parallel(fill, to_run, pipeline.workers, pipeline.progress)

    def _compare(self, plan: dict[str, Any]) -> None:
        """Measure the output, time or memory of the passing cells, all on this one worker."""
        grid = grid_of(self._store, self._job.id)
        with self._pipeline(python=plan["python"]) as pipeline:
            pipeline.planner.choose_target([], grid.versions)  # it also chooses the variant
            baseline = baseline_of(self._spec, grid)
            measure_differences(self._session(pipeline), self._repros(), grid, baseline)

    def _bisect(self) -> None:
        """If an outage gets in the way of the watch's bisection, it is marked for another try."""
        job, missing = self._job, None
        records = JobRecords(self._store.engine, job.project)
        answer = self._store.bisections.saved(job.id)
        if answer["status"] == "done":
            records.set_missing(job, None)
            return
        start = Bisection.model_validate(answer | {"status": "running", "summary": ""})
        will_be_repeated = bool(self._spec.news) and job.attempt < MOST_ATTEMPTS
        with self._pipeline() as pipeline:
            try:
                self._run_bisection(pipeline, start, will_be_repeated=will_be_repeated)
            except TorchbisectError as error:
                if will_be_repeated and pipeline.indexes.web.outages:
                    missing = printable(str(error))
                raise
            finally:
                records.set_missing(job, missing)

    def _run_bisection(
        self, pipeline: Pipeline, start: Bisection, *, will_be_repeated: bool
    ) -> None:
        (repro,), request = self._repros().values(), self._spec.request
        assert request
        subject = self._session(pipeline), repro, request
        if request.good_env and request.bad_env:
            texts = request.good_env, request.bad_env
            bisect_environments(*subject, texts, repro.name, start)
        else:
            run_bisection(*subject, repro.name, start, will_be_repeated=will_be_repeated)

    def _follow_up(self) -> None:
        """A repeat goes on from the stored results, bisections and best script."""
        (repro,) = self._repros().values()
        spec, store, job = self._spec, self._store, self._job
        assert spec.request
        if job.answer:
            return
        stored = spec.bisection_id and store.bisections.get(spec.bisection_id)
        known = Bisection.model_validate(stored) if stored else None
        with self._pipeline() as pipeline:
            subject = self._session(pipeline), repro
            bisect = partial(stored_or_new_bisection, *subject, called=repro.name, is_job=True)
            answer: BaseModel
            if job.kind == "shrink":
                answer = run_shrink(*subject, spec.request)
            elif job.kind == "workaround":
                answer = run_workaround(*subject, spec.request, bisect, known)
            else:
                answer = run_triage(*subject, spec.request, bisect, spec.guess, known)
        JobRecords(store.engine, job.project).set_answer(job.id, answer.model_dump(mode="json"))

    def _session(self, pipeline: Pipeline) -> Session:
        return Session(pipeline, self._store, Budget(None, self._progress), self._progress.listen)

    def _repros(self) -> dict[str, Repro]:
        repros = {}
        for each in self._spec.repros:
            repro = self._store.repros.load(each.name, each.revision)
            repros[each.name] = repro.as_strangers() if each.foreign else repro
        return repros

    @contextmanager
    def _pipeline(self, **more: Any) -> Iterator[Pipeline]:
        options = self._spec.run_options(**more, yes=self._settings.trust_submitted)
        repros = self._repros().values()
        with open_pipeline(self._settings, options, self._progress, repros) as pipeline:
            yield pipeline
