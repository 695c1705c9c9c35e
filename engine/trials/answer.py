"""What the answers of `bisect`, `shrink`, `workaround` and `triage` have in common."""

from typing import Any, Literal, Self
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from torchbisect.engine.trials.budget import Stop

Status = Literal["queued", "running", "done", "failed", "cancelled"]


class Answer(BaseModel):
    id: UUID = Field(default_factory=uuid4, description="`torchbisect show` takes it.")
    status: Status = "done"
    stopped: Stop | None = Field(default=None, description="Why it ended early, if it did.")
    resume: str | None = Field(
        default=None, description="The command that goes on from here. Null if nothing is left."
    )

    @property
    def is_partial(self) -> bool:
        """Whether its command is still at work."""
        return self.status in ("queued", "running")

    @property
    def was_cut_short(self) -> bool:
        """Whether the whole command ended early. After a search's budget, the command goes on."""
        return self.stopped not in (None, Stop.BUDGET)

    def stop(self, why: Stop) -> None:
        """A command that ends at its time limit has done what was asked, so it counts as done."""
        self.status, self.stopped = "done" if why is Stop.TIME_LIMIT else "cancelled", why

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def take_findings(self, other: Self) -> None:
        """Copy what a search has found. The id and the status stay those of the command."""
        for name in type(self).model_fields.keys() - {"id", "status", "resume"}:
            setattr(self, name, getattr(other, name))
