"""The answer of `triage`, in the shape in which it is stored and printed as JSON."""

from pydantic import Field

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.inputs.reports.reported import ReportFacts
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.triage.verdict import REPRODUCED, SeenSymptom, TriageVerdict
from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.workaround.answer import Workaround


class Triage(Answer):
    repro: str = Field(description="Its path, or in the service its name.")
    verdict: TriageVerdict | None = Field(default=None, description="Null until it is known.")
    symptom: SeenSymptom = SeenSymptom()
    reported: ReportFacts | None = Field(default=None, description="Null for your own script.")
    mended: list[str] = Field(default=[], description="What was put right so that the repro runs.")
    bisection: Bisection
    shrunk: Shrunk | None
    workarounds: list[Workaround]
    tried_workarounds: bool = Field(default=True, description="False if trials could not run.")
    title: str = Field(description="For the issue. Empty unless the bug was reproduced.")
    markdown: str = Field(description="The issue's text, in the form of PyTorch's bug template.")
    reply: str = Field(default="", description="For the reporter: what to ask, or the fix.")
    notes: list[str] = []
    folder: str | None = Field(default=None, description="Null where no files were written.")

    def stop(self, why: Stop) -> None:
        super().stop(why)
        if self.bisection.is_partial:
            self.bisection.stop(why)

    @property
    def is_reproduced(self) -> bool:
        return self.verdict in REPRODUCED

    @property
    def exit_status(self) -> int:
        is_another_change = self.verdict not in (*REPRODUCED, "no_repro", None)
        return 3 if is_another_change else self.bisection.exit_status
