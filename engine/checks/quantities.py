"""The numbers that the checks of time and memory compare. Lower is better."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydantic import ByteSize

from torchbisect.engine.checks.check import CheckName, CheckOptions
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.masking import with_values
from torchbisect.runners.common.patterns import checked_pattern, last_capture
from torchbisect.runners.results.measurements import Sample
from torchbisect.runners.results.printed import visible
from torchbisect.runners.results.result import Outcome, Result

_MIB = 1 << 20
_SHOWN_CHARACTERS = 1000


@dataclass(frozen=True)
class Quantity:
    name: str
    check: CheckName
    read: Callable[[Sample], float | None]
    least: float  # a smaller change than this is never counted
    least_unasked: float  # the same for `--check auto`, which must not follow a trifle

    def value(self, sample: Sample) -> float | None:
        """The value is above zero, so that it has a ratio."""
        value = self.read(sample)
        return None if value is None else max(value, self.least / 10 or 1e-12)


RUN_TIME = Quantity("run time", "time", lambda s: s.run_seconds, 0.002, 0.03)
COMPILE_TIME = Quantity("compile time", "time", lambda s: s.compile_seconds, 0.05, 0.5)
PEAK_MEMORY = Quantity("peak memory", "memory", lambda s: s.peak_bytes, 2 * _MIB, 8 * _MIB)
GPU_MEMORY = Quantity("peak GPU memory", "memory", lambda s: s.gpu_bytes or 0, _MIB, _MIB)
MEASURED = (RUN_TIME, COMPILE_TIME, PEAK_MEMORY, GPU_MEMORY)
METRIC = "metric"


def metric(options: CheckOptions) -> Quantity:
    check: CheckName = "memory" if options.name == "memory" else "time"
    return Quantity(METRIC, check, partial(_captured, options), 0, 0)


def formatted(quantity: str, value: float) -> str:
    """`quantity` is the name of one."""
    if quantity.endswith("memory"):
        return ByteSize(int(value)).human_readable(separator=" ")
    if quantity.endswith("time"):
        return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"
    return f"{round(value, 9):.4g}"


def require_metric(options: CheckOptions, result: Result) -> None:
    """Raise an error that shows the output, if the pattern gives no number from it."""
    pattern = options.metric
    if not pattern or result.outcome is not Outcome.PASS:
        return
    sample, build = next(iter(result.samples), Sample()), result.conditions.build
    output = visible(sample.printed).strip()
    try:
        if re.compile(checked_pattern(pattern)).groups == 0:
            problem = "has no group. Put ( ) around the part that matches the number"
        elif _captured(options, sample) is None:
            problem = "captures no number of 0 or more"
        else:
            return
    except ValueError as error:
        problem = str(error).removeprefix(f"{pattern!r} ")
    shown = f"this:\n{output[-_SHOWN_CHARACTERS:]}" if output else "nothing."
    message = f"--metric {pattern!r} {problem}. On {build} the repro printed {shown}"
    raise BadInputError(message, "metric")


def _captured(options: CheckOptions, sample: Sample) -> float | None:
    """The last match counts, since the first steps of a benchmark are its warm-up."""
    output = with_values(visible(sample.printed), options.variables)
    try:
        text = last_capture(checked_pattern(options.metric or ""), output)
        value = float(re.sub(r",(?=\d{3}\b)", "", text or ""))
    except ValueError:  # see require_metric
        return None
    return value if 0 <= value < math.inf else None
