"""The verdict of a triage, and what it rests on."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from torchbisect.engine.inputs.reports.symptom import Symptom

TriageVerdict = Literal[
    "regression", "fixed", "always", "not_reproduced", "other_failure", "needs_hardware", "no_repro"
]
REPRODUCED: tuple[TriageVerdict, ...] = ("regression", "fixed", "always")
Seen = Literal["yes", "no", "other_failure", "needs_hardware", "untested"]


class Sighting(BaseModel, frozen=True):
    """What the repro did on one build."""

    version: str
    seen: Seen = Field(description="Whether it showed the symptom.")
    detail: str = Field(default="", description="The error, or why it was not run.")


class SeenSymptom(Symptom, frozen=True):
    matched: bool | None = Field(
        default=None, description="Whether a run showed it. Null if the report shows none."
    )
    builds: list[Sighting] = Field(default=[], description="Oldest first.")
    on_cpu: bool = Field(default=False, description="It is for a GPU, and ran on the CPU.")

    def versions(self, *seen: Seen) -> list[str]:
        return [each.version for each in self.builds if each.seen in seen]

    @property
    def fixed_in(self) -> str | None:
        """The first build that lacks it, after the last one that has it."""
        return _first_lacking(self.builds, after=-1)

    @property
    def last_good(self) -> str | None:
        """The last build that lacks it, before the last one that has it."""
        return _first_lacking(self.builds[::-1], after=0)

    @property
    def verdict(self) -> TriageVerdict:
        if self.versions("yes"):
            return "fixed" if self.fixed_in else "regression" if self.last_good else "always"
        if self.versions("needs_hardware") or (
            self.on_cpu and self.versions("no", "other_failure")
        ):
            return "needs_hardware"
        return "not_reproduced" if self.versions("no") else "other_failure"


def _first_lacking(builds: Sequence[Sighting], after: int) -> str | None:
    """`after` is the index of one of the builds that have the symptom."""
    having = [place for place, each in enumerate(builds) if each.seen == "yes"]
    later = builds[having[after] :] if having else ()
    return next((each.version for each in later if each.seen == "no"), None)
