"""What a job is to do, as it is stored. A change here needs a migration."""

from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.commands.answering import Verb
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.runners.common.cards import Pool
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro

Device = Literal["cpu", "cuda"]  # also the names of the workers' queues
JobKind = Literal["matrix", "bisection", Verb]

APPLICATION = "torchbisect"
# DBOS replays a workflow's steps by their order. Raise this when that order or a task's form
# changes: the server then queues each unfinished job again, and it goes on from its results.
WORKFLOW_VERSION = "3"


def service_queue(project: str) -> str:
    """Return the queue of the workflows that coordinate jobs. Only `serve` listens to it."""
    return f"service-{project}"


def pool_queue(pool: Pool) -> str:
    """Return the queue of the workers that have exactly these GPUs."""
    return f"cuda-{content_hash(str(pool))[:16]}"


class JobRepro(BaseModel, frozen=True):
    name: str
    revision: str
    is_strangers: bool  # the repro, or a package that the request adds, is not the operator's


class JobSpec(BaseModel, frozen=True):
    repros: list[JobRepro]
    device: Device
    auto: bool = False  # a repro that names no GPU then runs on the CPU, though the queue is cuda
    pool: Pool | None = None  # the GPUs of all its tasks; its first task chooses them
    options: dict[str, Any]  # of RunOptions
    torch: str | None = None  # for a matrix
    baseline: str | None = None  # for a matrix
    request: Request | None = None  # for all but a matrix
    bisection_id: UUID | None = None  # the finished bisection that this job goes on from
    guess: Request | None = None  # for a triage: with the versions that its report names
    report: Reported | None = None  # for a triage of one
    notes: list[str] = []  # what was changed and guessed to make a repro of its report
    new_builds: list[str] = []  # those that made the watch start this job

    def run_options(self, **more: Any) -> RunOptions:
        device = "auto" if self.auto else self.device
        return RunOptions(**self.options | more, device=device)

    def command(self, repro: Repro, job_id: UUID) -> Command:
        request = self.request
        assert request
        texts = (
            (request.good_env, request.bad_env) if request.good_env and request.bad_env else None
        )
        return Command(
            repro,
            "." if repro.project else repro.name,
            request,
            job_id=job_id,
            environments=texts,
            guess=self.guess,
            bisection_id=self.bisection_id,
            notes=self.notes,
            report=self.report,
        )

    @property
    def key(self) -> str:
        """A hash that is equal for jobs with the same request."""
        return content_hash(self.model_dump(mode="json", exclude={"new_builds", "notes", "pool"}))
