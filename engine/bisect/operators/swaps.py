"""Find the call that makes a difference in output or error, by swapping results.

The bad build takes the good build's result for each call that both make with the same inputs. So
the two runs stay equal past a harmless last digit, and each later call can be compared too. If that
flips the verdict, fewer and fewer calls are swapped, until one operator decides.
"""

from dataclasses import replace

from torchbisect.engine.bisect.operators.operator_runs import OperatorRuns
from torchbisect.engine.bisect.operators.recording import (
    Call,
    CallDifference,
    GuiltyCall,
    Plan,
    Recording,
)
from torchbisect.engine.search.prefix import deciding_range
from torchbisect.engine.trials.side import BAD, GOOD, Side

_ERROR = CallDifference(kind="error")


class SwapSearch:
    def __init__(self, runs: OperatorRuns, plan: Plan) -> None:
        """Records both builds once."""
        self._runs, self._plan = runs, plan
        self._saved: set[str] = set()
        self.good = runs.record_end(GOOD, plan.model_copy(update={"saved": ()}))
        self.bad = runs.record_end(BAD, plan)
        self._swapped: list[Call] = []
        self._is_like: dict[int, tuple[bool, bool]] = {}  # by how many calls are swapped

    def find(self) -> list[GuiltyCall]:
        """The call that flips the verdict comes first. Empty if no call has an effect."""
        last = self._swap_all()
        self._swapped = list({c.key: c for c in last.calls if c.is_swapped}.values())
        self._is_like = {0: (False, True), len(self._swapped): self._likeness(last)}
        is_good, is_bad = self._is_like[len(self._swapped)]
        if is_bad or not self._swapped:
            return self._failing_call(last)
        if not is_good:
            return self._part_of_cause(len(self._swapped))
        calls = self._deciding(len(self._swapped), GOOD)
        found = self._finding(calls)
        earlier = self._part_of_cause(calls.start) if self._runs.check.compares_output else []
        earlier = [each for each in earlier if each.call.name != found.call.name]
        return [found, *earlier] if _is_large(found.call) else [*earlier, found]

    def _swap_all(self) -> Recording:
        """Swap each result that differs. A round may show that more results must be saved."""
        last, has_swapped = self.bad, False
        while not (has_swapped and self._runs.acts_like(GOOD, last)):
            known = self.good.by_key
            differing = {
                call.name
                for call in last.calls
                if call.digest and call.key in known and call.digest != known[call.key].digest
            }
            fatal = last.unfinished
            is_fatal = bool(fatal and fatal.key in known and not fatal.is_backward)
            avoided = {*self._plan.avoided, *([fatal.name] if fatal and is_fatal else [])}
            unsaved = {call.name for call in known.values() if call.saved is None}
            missing = (differing | avoided) & unsaved - self._saved
            is_new = missing or avoided != set(self._plan.avoided)
            if not (is_new or (differing and not has_swapped)):
                break
            self._plan = self._plan.model_copy(update={"avoided": tuple(sorted(avoided))})
            if missing:
                self._saved |= missing
                self.good = replace(self.good, files={})  # free them before the next ones come
                plan = self._plan.model_copy(update={"saved": tuple(sorted(self._saved))})
                self.good = self._runs.record_end(GOOD, plan)
            last, has_swapped = self._runs.record(BAD, self._plan, self.good), True
        return last

    def _likeness(self, recording: Recording) -> tuple[bool, bool]:
        return self._runs.acts_like(GOOD, recording), self._runs.acts_like(BAD, recording)

    def _first(self, count: int) -> Plan:
        keys = tuple(call.key for call in self._swapped[:count])
        return self._plan.model_copy(update={"only": keys})

    def _acts_like(self, side: Side, count: int) -> bool:
        if count not in self._is_like:
            recording = self._runs.record(BAD, self._first(count), self.good)
            self._is_like[count] = self._likeness(recording)
        return self._is_like[count][side]

    def _deciding(self, count: int, side: Side) -> range:
        """The calls whose swap makes the run like the good build's, or unlike the bad build's."""
        calls = self._swapped[:count]
        return deciding_range(
            [call.name for call in calls],
            list(map(_is_large, calls)),
            lambda first: self._acts_like(side, first) == (side is GOOD),
        )

    def _finding(self, calls: range) -> GuiltyCall:
        """Of several calls of the operator, take the first that shows its difference best."""
        rank = {"generator": 1, "rounding": 2}
        number = min(calls, key=lambda n: rank.get((self._swapped[n].difference or _ERROR).kind, 0))
        call = self._swapped[number]
        good = self.good.by_key[call.key or ""]
        return GuiltyCall(call, "swap", self._first(number), good, self.good)

    def _part_of_cause(self, count: int) -> list[GuiltyCall]:
        """A call whose swap takes the bug away, although the run is not like the good build's."""
        if not any(map(_is_large, self._swapped[:count])) or self._acts_like(BAD, count):
            return []
        found = self._finding(self._deciding(count, BAD))
        if self._runs.check.compares_output:
            return [replace(found, proof="part")] if _is_large(found.call) else []
        # A swapped error can end a run in another way and show nothing. So the bad build must fail.
        is_its_error = found.call.difference == _ERROR and not found.good.error
        return [replace(found, proof="error")] if is_its_error else []

    def _failing_call(self, last: Recording) -> list[GuiltyCall]:
        """The call that fails on the bad build alone, where its result cannot be swapped."""
        failure, call = last.result.failure, last.unfinished
        if not failure:
            return []
        if failure.chain and not (call and failure.frames and _is_in_autograd(last)):
            messages = [raised.message for raised in failure.chain]
            raising = (each for each in reversed(last.calls) if each.error and each.error[2])
            call = next((c for c in raising if c.error and c.error[2] in messages), None)
        same = (c for c in self.good.calls if call and call.key and c.key == call.key and c.end)
        good = next(same, None)
        if call is None or good is None or good.error:
            return []
        plan = self._first(len(self._swapped))
        return [GuiltyCall(replace(call, difference=_ERROR), "error", plan, good, self.good)]


def _is_large(call: Call) -> bool:
    return (call.difference or _ERROR).kind != "rounding"


def _is_in_autograd(recording: Recording) -> bool:
    failure = recording.result.failure
    return bool(failure and failure.frames[-1].file.startswith("torch/autograd/"))
