"""The pieces of a job that a worker does. Each may be done over, and then stores nothing twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from uuid import UUID

from packaging.version import Version

from runners.builds.versions import select_versions
from runners.common.hashing import content_hash
from runners.common.parallel import in_parallel
from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.pipeline.lab import Lab
from runners.pipeline.requirements import FixedInputs
from runners.repro.repro import Repro
from runners.results.result import Outcome
from service.bisect.answer import Bisection
from service.bisect.run import run_bisection
from service.jobs.spec import JobSpec
from service.matrix.cells import fill_cell
from service.matrix.grid import Row
from service.store.jobs import JobRecords
from service.store.store import Store
from service.store.tables import JobCellRow, JobRow


class JobTasks:
    def __init__(self, settings: Settings, store: Store, job: JobRow, progress: Progress) -> None:
        self._settings = settings
        self._store = store
        self._job = job
        self._progress = progress
        self._order = JobSpec.model_validate(job.order)

    def plan(self) -> dict[str, Any]:
        """What all builds of a matrix run share, whichever workers take them."""
        with self._lab() as lab:
            versions = select_versions(str(self._order.torch), lab.catalog)
            python = lab.choose_target(list(self._repros().values()), versions).python
        return {"versions": list(map(str, versions)), "python": python}

    def build(self, plan: dict[str, Any], version: str, confirm: list[Any] | None) -> None:
        """Every row, or those of `confirm` again, cold."""
        repros, job = self._repros(), self._job
        records = JobRecords(self._store.engine, job.project)
        with self._lab(python=plan["python"]) as lab:
            target = lab.choose_target([], list(map(Version, plan["versions"])))
            rows = [Row(name, with_) for name in repros for with_ in lab.options.combinations()]

            filled = {cell.place: cell.result_id for cell in records.cells(job.id)}

            def fill(row: Row) -> None:
                place = content_hash(row.repro, row.with_, version)
                earlier = self._store.result(filled[place]) if place in filled else None
                if confirm is None and earlier and earlier.outcome is not Outcome.ERROR:
                    return  # a retry goes on from there, even if the run is `fresh`
                cell = fill_cell(
                    lab,
                    self._store,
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

            wanted = [r for r in rows if confirm is None or [r.repro, list(r.with_)] in confirm]
            in_parallel(fill, wanted, lab.workers, lab.progress)

    def bisect(self) -> None:
        (repro,) = self._repros().values()
        answer = self._store.bisections.saved(self._job.id)
        assert self._order.request
        if answer["status"] != "done":
            start = Bisection.model_validate(answer | {"status": "running", "summary": ""})
            with self._lab() as lab:
                run_bisection(lab, self._store, repro, self._order.request, repro.name, start)

    def _repros(self) -> dict[str, Repro]:
        allowed = self._order.venv_allowed or self._settings.trust_submitted
        return {
            each.name: replace(
                self._store.repros.load(each.name, each.revision),
                needs_container=each.foreign and not allowed,
            )
            for each in self._order.repros
        }

    @contextmanager
    def _lab(self, **more: Any) -> Iterator[Lab]:
        with Lab(self._settings, self._order.run_options(**more), self._progress) as lab:
            yield lab
