"""Guess which hunks broke a hybrid, so that the search can go on without them."""

from collections.abc import Iterator

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.difference import WORD
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.syntax.names import Function
from torchbisect.engine.trials.side import Side
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.signature import root_cause, signature

_FRAMES = 4


class Breakers:
    def __init__(self, host: Side) -> None:
        self._host = host
        self._common: dict[str, frozenset[Hunk]] = {}  # to all hybrids that failed in one way

    def find(self, applied: frozenset[Hunk], failure: Failure) -> frozenset[Hunk]:
        """Empty if nothing singles out some of the hunks."""
        key = signature(failure)
        common = self._common[key] = self._common.get(key, applied) & applied or applied
        guesses = (*self._guesses(common, failure), common if common != applied else frozenset())
        return next(filter(None, guesses), frozenset())

    def _guesses(self, hunks: frozenset[Hunk], failure: Failure) -> Iterator[frozenset[Hunk]]:
        """Go outwards on the stack. A line also fails on what a changed function returned."""
        frames = root_cause(failure).frames if failure.chain else failure.stack
        for frame in reversed(frames[-_FRAMES:]):
            yield frozenset(
                hunk
                for hunk in hunks
                if hunk.paths[self._host] == frame.file
                and self._is_in_function(hunk, frame.function)
            )
            called = set(WORD.findall(frame.code or ""))
            yield frozenset(hunk for hunk in hunks if hunk.function.rpartition(".")[2] in called)

    def _is_in_function(self, hunk: Hunk, function: str) -> bool:
        if function == "<module>":
            return not hunk.unit(self._host)
        nodes = syntax.walk(hunk.code(self._host.other))
        inner = (node.name for node in nodes if isinstance(node, Function))
        return function in {*hunk.function.split("."), *inner}
