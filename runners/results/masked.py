"""A result with no secret in it."""

from dataclasses import replace

from runners.common.masking import Masker
from runners.failures.failure import Failure, Frame
from runners.results.measurements import Measurements
from runners.results.result import Result


def masked(result: Result, masker: Masker) -> Result:
    mask = masker.mask
    return replace(
        result,
        failure=result.failure and _failure(result.failure, masker),
        reason=result.reason and mask(result.reason),
        log=mask(result.log),
        repeat=result.repeat and mask(result.repeat),
        trace=mask(result.trace),
        test_id=result.test_id and mask(result.test_id),
        measurements=result.measurements and _measurements(result.measurements, masker),
    )


def _failure(failure: Failure, masker: Masker) -> Failure:
    def frames(given: tuple[Frame, ...]) -> tuple[Frame, ...]:
        return tuple(replace(frame, code=masker.mask(frame.code)) for frame in given)

    chain = tuple(
        replace(raised, message=masker.mask(raised.message), frames=frames(raised.frames))
        for raised in failure.chain
    )
    last_words = masker.mask(failure.last_words)
    return replace(failure, chain=chain, last_words=last_words, stack=frames(failure.stack))


def _measurements(measurements: Measurements, masker: Masker) -> Measurements:
    samples = tuple(
        replace(sample, output=sample.output and masker.mask(sample.output))
        for sample in measurements.samples
    )
    warnings = tuple(map(masker.mask, measurements.warnings))
    return replace(measurements, samples=samples, warnings=warnings)
