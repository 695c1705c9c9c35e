"""How a job learns of each result as soon as it is stored."""

from typing import Protocol, runtime_checkable

from torchbisect.runners.common.progress import Progress
from torchbisect.runners.results.result import Result


@runtime_checkable
class ResultListener(Protocol):
    """A `Progress` that has this method is told of new results too."""

    def stored(self, repro: str, result: Result) -> None: ...


def announce(progress: Progress, repro: str, result: Result) -> None:
    if isinstance(progress, ResultListener):
        progress.stored(repro, result)
