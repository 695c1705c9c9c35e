"""Find which versions of torch break a script, what broke it, and what to pin.

`matrix` and `bisect` do what the commands of the same names do. The names here are the only ones
offered to users.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runners.common.errors import BadInputError, TorchbisectError
    from runners.results.result import Outcome
    from service.bisect.answer import Bisection
    from service.matrix.grid import Grid
    from torchbisect.calls import bisect, matrix

__all__ = ["BadInputError", "Bisection", "Grid", "Outcome", "TorchbisectError", "bisect", "matrix"]

# Each is imported on first use, since the command line starts by importing this package.
_MODULES = {
    "BadInputError": "runners.common.errors",
    "Bisection": "service.bisect.answer",
    "Grid": "service.matrix.grid",
    "Outcome": "runners.results.result",
    "TorchbisectError": "runners.common.errors",
    "bisect": "torchbisect.calls",
    "matrix": "torchbisect.calls",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
