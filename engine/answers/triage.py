"""The answer of `triage`, in the shape in which it is stored and printed as JSON."""

from pydantic import Field

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.workaround.answer import Workaround


class Triage(Answer):
    repro: str = Field(description="Its path, or in the service its name.")
    bisection: Bisection
    shrunk: Shrunk | None
    workarounds: list[Workaround]
    tried_workarounds: bool = Field(default=True, description="False if trials could not run.")
    title: str = Field(description="For the issue. Empty if the repro showed no bug.")
    markdown: str = Field(description="The issue's text, in the form of PyTorch's bug template.")
    notes: list[str] = []
    folder: str | None = Field(default=None, description="Null where no files were written.")

    def stop(self, why: Stop) -> None:
        super().stop(why)
        if self.bisection.is_partial:
            self.bisection.stop(why)

    @property
    def exit_status(self) -> int:
        return self.bisection.exit_status
