"""What the answers of `bisect`, `shrink`, `workaround` and `triage` have in common."""

from pydantic import BaseModel, Field

from torchbisect.engine.trials.budget import Stop


class Answer(BaseModel):
    stopped: Stop | None = Field(default=None, description="Why it ended early, if it did.")
    resume: str | None = Field(default=None, description="The command that goes on from there.")
