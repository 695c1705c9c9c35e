"""What a run measured beside its outcome. A check judges it later."""

from dataclasses import dataclass

# The variable that asks the probe to measure. Such runs are seeded, so they are stored apart.
MEASURE_VARIABLE = "TORCHBISECT_MEASURE"
MEASURE_VARIABLES = {MEASURE_VARIABLE: "1", "PYTHONHASHSEED": "0"}
MOST_WARNINGS = 200  # different ones that a run keeps


@dataclass(frozen=True)
class Sample:
    """One run. A value is None where it was not measured."""

    output: str | None = None
    run_seconds: float | None = None
    compile_seconds: float | None = None
    peak_bytes: int | None = None
    gpu_bytes: int | None = None
    graphs: int | None = None
    graph_breaks: int | None = None
    recompiles: int | None = None
    # All that passed Python's filters. A warm run has None, since it misses those of its imports.
    raised_warnings: tuple[str, ...] | None = None
    drew_random: bool = False  # from the global generators, which the probe had seeded


@dataclass(frozen=True)
class Measurements:
    samples: tuple[Sample, ...] = ()
    warnings: tuple[str, ...] = ()  # deprecation warnings that the repro's own code caused
    # A machine's speed drifts, so time is compared only between runs that took turns.
    baseline: str | None = None  # `Conditions.build_key` of the build that this one took turns with
    baseline_samples: tuple[Sample, ...] = ()  # one beside each of `samples`
