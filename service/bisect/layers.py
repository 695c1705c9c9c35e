"""Which layer of torch.compile first shows a failure."""

from runners.execution.overlays import NO_COMPILE
from service.bisect.answer import Layer
from service.bisect.build_range import Span
from service.bisect.build_runs import Trials
from service.search.boundary import Seen

# Each backend does what the one before does, and more.
_BACKENDS: list[tuple[str, Layer]] = [
    (NO_COMPILE, "eager"),
    ("eager", "dynamo"),
    ("aot_eager", "AOTAutograd"),
    ("aot_eager_decomp_partition", "AOTAutograd"),
    ("inductor", "Inductor"),
]


def find_layer(trials: Trials, span: Span) -> Layer | None:
    """None where single runs cannot tell: the repro is flaky, or fails in another way first."""
    bug = trials.deciding_result(span.bug)
    is_count = bug.failure and bug.failure.kind == "limit"  # with no compile, nothing is counted
    if span.flaky or is_count or not (trials.repro.mentions_compile or bug.asked_to_compile):
        return None
    for backend, layer in _BACKENDS:
        result = trials.with_backend(span.bug, backend)
        if span.see(result) is Seen.BUG:
            # If graphs were made all the same, the repro compiles by a way that we did not stop.
            return None if layer == "eager" and (result.graphs or result.graph_breaks) else layer
        if result.failure or not result.outcome.is_evidence:
            return None
    return None
