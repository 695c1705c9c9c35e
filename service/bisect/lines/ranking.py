"""Which hunks to try first. The order saves runs, and never decides an answer alone."""

import ast
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cache

from runners.failures.failure import Failure
from runners.failures.signature import gist
from service.bisect.lines import syntax
from service.bisect.lines.difference import SIDES, WORD, Difference
from service.bisect.lines.hunks import NEW, Hunk

_WORD_PART = re.compile(r"[A-Z]?[a-z]{3,}")
_CALLS_AFTER = 25
_USUAL_TERMS = 50
_NOISE = re.compile(r"(log|logger|warnings|\w+_log)\.\w+\(|assert |del |(from \S+ )?import ")


def _terms(text: str) -> set[str]:
    """Names, and the words that they are made of."""
    return {
        term.lower().strip("_") for pattern in (WORD, _WORD_PART) for term in pattern.findall(text)
    }


class Ranking:
    def __init__(self, difference: Difference, bug_side: int, failure: Failure | None) -> None:
        self._difference = difference
        self._bug_side = bug_side
        failure = failure or Failure("exit")  # which has no stack and no words
        self._stacks = [raised.frames for raised in failure.chain] or [failure.stack]
        failure_text = [line for raised in failure.chain for line in gist(raised)]
        failure_text += [frame.function for frames in self._stacks for frame in frames[-2:]]
        self._repro_terms = _terms(
            "\n".join([difference.script, *failure_text, failure.last_words])
        )
        self._own_calls = [self._calls_of_one_run(side) for side in SIDES]

    def order(self, hunks: Sequence[Hunk]) -> list[Hunk]:
        annotations = [hunk for hunk in hunks if hunk.annotations_only]
        hunks = [hunk for hunk in hunks if not hunk.annotations_only]
        terms = {hunk: self._terms_of(hunk) for hunk in hunks}
        counts = Counter(term for found in terms.values() for term in found)

        def score(hunk: Hunk) -> float:
            rarities = (
                math.log(len(hunks) / counts[term]) for term in terms[hunk] & self._repro_terms
            )
            best = sorted(rarities, reverse=True)[:4]
            relevance = sum(
                (r / math.log(len(hunks) + 2)) ** 2 / (n + 1) for n, r in enumerate(best)
            )
            # A long hunk shares many terms by chance.
            relevance /= math.sqrt(max(1, len(terms[hunk]) / _USUAL_TERMS))
            total = 3 * relevance + 3 * self.on_stack(hunk) + 2 * self.divergence(hunk)
            total += self._closeness_to_failure(hunk)
            return (0.2 + total + 0.5 * self._returns_or_raises(hunk)) * self._weight(hunk)

        return sorted(hunks, key=score, reverse=True) + annotations

    def on_stack(self, hunk: Hunk) -> float:
        """1 for the innermost frame's line; less further out, or elsewhere in the function."""
        unit, span = hunk.unit(self._bug_side), hunk.span(self._bug_side)
        around = range(unit.lineno, (unit.end_lineno or 0) + 1) if unit else span
        scores = [
            (1 if frame.line in span else 0.6) / (1 + depth / 3)
            for frames in self._stacks
            for depth, frame in enumerate(reversed(frames))
            if frame.file == hunk.path and frame.line in around
        ]
        return max(scores, default=0)

    def divergence(self, hunk: Hunk) -> float:
        """Return the share of the calls after this hunk that only one of the two runs makes.

        It is 0 unless both runs call the hunk's function.
        """
        units = [hunk.unit(side) for side in SIDES]
        if not all(u and self._difference.was_called(hunk.path, u, s) for s, u in enumerate(units)):
            return 0
        shares = [0.0]
        for side in SIDES:
            moments, is_own = self._own_calls[side]
            for moment in self._difference.moments(hunk, side)[-1:]:
                start = bisect_left(moments, moment)
                shares.append(sum(is_own[start : start + _CALLS_AFTER]) / _CALLS_AFTER)
        return max(shares)

    def _calls_of_one_run(self, side: int) -> tuple[list[int], list[bool]]:
        """Return when each function of both builds was called, and whether only this run did."""
        difference = self._difference

        @cache
        def defined(path: str) -> set[str]:
            return set(re.findall(r"def (\w+)", difference.source(path, 1 - side).text or ""))

        calls = difference.traces[side].calls
        shared = [call for call in calls if call[1] in defined(call[0])]
        others = difference.traces[1 - side].calls
        return [calls[call] for call in shared], [call not in others for call in shared]

    def _closeness_to_failure(self, hunk: Hunk) -> float:
        """Score from 0 to 1 how shortly before the failure the hunk first ran."""
        moments = self._difference.moments(hunk, self._bug_side)
        length = self._difference.traces[self._bug_side].length
        return (moments[-1] / length) ** 8 if moments else 0

    def _returns_or_raises(self, hunk: Hunk) -> bool:
        """Whether a run returned or raised in it."""
        return any(
            isinstance(node, ast.Return | ast.Raise)
            and trace.executed(hunk.path, range(node.lineno, node.lineno + 1))
            for side, trace in enumerate(self._difference.traces)
            if hunk.unit(side)
            for node in syntax.walk(hunk.code(side))
        )

    def _weight(self, hunk: Hunk) -> float:
        if not any(self._difference.moments(hunk, side) for side in SIDES):
            return 0.5
        firsts = [line.strip() for side in SIDES for line in hunk.lines(side)[:1]]
        is_noise = all(map(_NOISE.match, firsts)) and not self.on_stack(hunk)
        return 0.4 if is_noise or not hunk.unit(NEW) else 1

    def _terms_of(self, hunk: Hunk) -> set[str]:
        lines = [line for side in SIDES for line in hunk.lines(side)[:60]]
        return _terms("\n".join([hunk.function, hunk.path, *lines]))
