"""What a command tells its listener as it works. Its steps go to `Progress`."""

from collections.abc import Callable
from dataclasses import dataclass

from torchbisect.runners.results.result import Result


@dataclass(frozen=True)
class RunEnded:
    """A run's result was stored."""

    repro: str
    result: Result


@dataclass(frozen=True)
class Finding:
    """Something was found. `answer` is the whole answer so far, of the type that will be final."""

    answer: object


Event = RunEnded | Finding
Listener = Callable[[Event], None]
