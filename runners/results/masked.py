"""A result with no secret in it."""

import hashlib
from dataclasses import replace

from torchbisect.runners.common.masking import Masker
from torchbisect.runners.failures.failure import Failure, Frame
from torchbisect.runners.results.measurements import Measurements
from torchbisect.runners.results.result import Result

_LONGEST_WARNING = 300


def masked(result: Result, masker: Masker) -> Result:
    """The trace stays as it is: it has only paths and numbers, and is never stored."""
    mask = masker.mask
    return replace(
        result,
        failure=result.failure and _failure(result.failure, masker),
        reason=result.reason and mask(result.reason),
        log=mask(result.log),
        repeat=result.repeat and mask(result.repeat),
        measurements=result.measurements and _measurements(result.measurements, masker),
    )


def masked_test(result: Result, masker: Masker) -> Result:
    """Mask the parameters in a test's id too.

    Such an id ends with a hash of the real one. So it stays apart from others, and
    `probe/hook/torchbisect_pytest.py` can find its test again.
    """
    test = result.test_id or ""
    function, bracket, parameters = test.partition("[")
    if (shown := masker.mask(parameters)) != parameters:
        digest = hashlib.sha256(test.encode(errors="replace")).hexdigest()[:8]
        result = replace(result, test_id=f"{function}{bracket}{shown}#{digest}")
    return masked(result, masker)


def _failure(failure: Failure, masker: Masker) -> Failure:
    def frames(given: tuple[Frame, ...]) -> tuple[Frame, ...]:
        return tuple(replace(frame, code=masker.mask(frame.code)) for frame in given)

    chain = tuple(
        replace(raised, message=masker.mask(raised.message), frames=frames(raised.frames))
        for raised in failure.chain
    )
    last_words = masker.mask(failure.last_words)
    return replace(failure, chain=chain, last_words=last_words, stack=frames(failure.stack))


def _raised_warnings(measurements: Measurements, masker: Masker) -> Measurements:
    samples = []
    for sample in measurements.samples:
        texts = sample.raised_warnings and tuple(
            masker.mask(text)[:_LONGEST_WARNING] for text in sample.raised_warnings
        )
        samples.append(replace(sample, raised_warnings=texts))
    return replace(measurements, samples=tuple(samples))


def _measurements(measurements: Measurements, masker: Masker) -> Measurements:
    """`sources.py` masks a run's output, before it cuts it."""
    measurements = _raised_warnings(measurements, masker)
    warnings = tuple(map(masker.mask, measurements.warnings))
    return replace(measurements, warnings=warnings)
