"""What a job is to do, as it is stored. Later releases must be able to read it."""

from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

from torchbisect.engine.bisect.request import Request
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.options import RunOptions

Device = Literal["cpu", "cuda"]  # also the names of the workers' queues
FollowUpKind = Literal["shrink", "workaround", "triage"]
JobKind = Literal["matrix", "bisection", FollowUpKind]

APPLICATION = "torchbisect"
# DBOS resumes a workflow only under the version that began it, and by default that is a hash of the
# code. So this stays as it is, and `workflows.py` keeps the order of its steps.
APPLICATION_VERSION = "1"


def service_queue(project: str) -> str:
    """Return the queue of the workflows that coordinate jobs. Only `serve` listens to it."""
    return f"service-{project}"


class JobRepro(BaseModel, frozen=True):
    name: str
    revision: str
    foreign: bool  # the repro, or a package that the request adds, is not the operator's choice


class JobSpec(BaseModel, frozen=True):
    repros: list[JobRepro]
    device: Device
    auto: bool = False  # a CPU-only repro then runs on the CPU, even on the cuda queue
    options: dict[str, Any]  # of RunOptions
    torch: str | None = None  # for a matrix
    baseline: str | None = None  # for a matrix
    request: Request | None = None  # for all but a matrix
    bisection_id: UUID | None = None  # the finished bisection that this job goes on from
    guess: Request | None = None  # for a triage: with the versions that its report names
    # The new builds that made the watch start this job. Stored jobs use this name.
    news: list[str] = []

    def run_options(self, **more: Any) -> RunOptions:
        device = "auto" if self.auto and self.device == "cuda" else self.device
        return RunOptions(**self.options | more, device=device)

    @property
    def key(self) -> str:
        """A hash that is equal for jobs with the same request."""
        # A job that was stored before these fields existed must keep its key.
        unset = (name for name in ("baseline", "bisection_id", "guess") if not getattr(self, name))
        left_out = {"news", "auto", *unset}
        fields = self.model_dump(mode="json", exclude=left_out)
        if request := fields["request"]:  # and so must one from when `lines` was the last rung
            renamed = {"operator": "lines", "lines": "lines, not operator"}
            request["until"] = renamed.get(request["until"], request["until"])
            fields["request"] = {k: v for k, v in request.items() if v or not k.endswith("_env")}
        return content_hash(fields)
