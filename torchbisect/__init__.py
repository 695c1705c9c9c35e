"""Find which versions of torch break a script, what broke it, and what to pin.

The functions do what the commands of the same names do. The names here are the only ones offered
to users.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchbisect.calls import bisect, matrix, shrink, triage, workaround
    from torchbisect.engine.answers.triage import Triage
    from torchbisect.engine.bisect.answer import Bisection
    from torchbisect.engine.matrix.grid import Grid
    from torchbisect.engine.shrink.answer import Shrunk
    from torchbisect.engine.workaround.answer import Workarounds
    from torchbisect.runners.common.errors import BadInputError, TorchbisectError
    from torchbisect.runners.results.result import Outcome

__all__ = [
    "BadInputError",
    "Bisection",
    "Grid",
    "Outcome",
    "Shrunk",
    "TorchbisectError",
    "Triage",
    "Workarounds",
    "bisect",
    "matrix",
    "shrink",
    "triage",
    "workaround",
]

# Each is imported on first use, since the command line starts by importing this package.
_MODULES = {
    "BadInputError": "torchbisect.runners.common.errors",
    "Bisection": "torchbisect.engine.bisect.answer",
    "Grid": "torchbisect.engine.matrix.grid",
    "Outcome": "torchbisect.runners.results.result",
    "TorchbisectError": "torchbisect.runners.common.errors",
    "Shrunk": "torchbisect.engine.shrink.answer",
    "Triage": "torchbisect.engine.answers.triage",
    "Workarounds": "torchbisect.engine.workaround.answer",
    "bisect": "torchbisect.calls",
    "matrix": "torchbisect.calls",
    "shrink": "torchbisect.calls",
    "triage": "torchbisect.calls",
    "workaround": "torchbisect.calls",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
