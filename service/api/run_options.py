"""The run options that a request may give. The others are the operator's."""

from datetime import date
from typing import Annotated, Any, Literal

from packaging.requirements import Requirement
from pydantic import Field, field_validator

from runners.repro.header import checked_requirement
from service.api.common import Body, Text
from service.jobs.policy import LONGEST_TIMEOUT

Status = Literal["queued", "running", "done", "failed", "cancelled"]


class RunBody(Body):
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="`auto` is `cuda` while such a worker is running."
    )
    with_: list[Text] = Field(default=[], alias="with", max_length=20)
    python: Annotated[str, Field(pattern=r"^3\.(9|[1-9][0-9])$")] | None = None
    timeout: Annotated[float, Field(gt=0, le=LONGEST_TIMEOUT)] | None = None
    exclude_newer: date | None = None
    fresh: bool = False
    refresh: bool = False
    cold: bool = False

    @field_validator("with_")
    @classmethod
    def _requirements(cls, texts: list[str]) -> list[str]:
        checked = list(map(checked_requirement, texts))
        if any(Requirement(text).name == "torch" for text in checked):
            raise ValueError("the field `torch` chooses the versions of torch")
        return checked

    def options(self) -> dict[str, Any]:
        """For RunOptions."""
        names = RunBody.model_fields.keys() - {"device"}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)
