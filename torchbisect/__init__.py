"""Find which versions of torch break a script, what broke it, and what to pin.

`matrix` and `bisect` do what the commands of the same names do. The names here are the only ones
offered to users.
"""

from runners.common.errors import BadInputError, TorchbisectError
from runners.results.result import Outcome
from service.bisect.answer import Bisection
from service.matrix.grid import Grid
from torchbisect.calls import bisect, matrix

__all__ = ["BadInputError", "Bisection", "Grid", "Outcome", "TorchbisectError", "bisect", "matrix"]
