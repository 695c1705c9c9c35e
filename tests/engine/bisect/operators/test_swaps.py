"""The search for the guilty call, on a simulated program whose calls each take the last result."""

from types import SimpleNamespace

from torchbisect.engine.bisect.operators.recording import Call, CallDifference, Plan, Recording
from torchbisect.engine.bisect.operators.swaps import SwapSearch
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.trials.side import BAD, GOOD

ROUNDING = 1e-9


class Program:
    """Each operator adds 1, and on the bad build also its change. `verdict` judges the total."""

    def __init__(self, names, changes, verdict=round):
        self.names, self.changes, self.verdict = names, changes, verdict
        self.check, self.count = EXIT, 0
        self.ends = [self.record(side, Plan(level="kernel")).result.total for side in (GOOD, BAD)]

    def record(self, side, plan, donor=None):
        self.count += 1
        total, calls = 0.0, []
        for number, name in enumerate(self.names, 1):
            key, change = f"{name} {total}", self.changes.get(name, 0) * side
            total += 1 + change
            known = donor and donor.by_key.get(key)
            is_chosen = plan.only is None or key in plan.only
            is_swapped = bool(change and known and known.saved is not None and is_chosen)
            difference = CallDifference(kind="rounding" if change == ROUNDING else "value")
            saved = total if name in (plan.saved or ()) else None
            facts = {"saved": saved, "is_swapped": is_swapped, "difference": difference}
            calls.append(Call(name, key=key, end=number, digest=str(total), **facts))
            total = known.saved if is_swapped else total
        return Recording(SimpleNamespace(total=total, failure=None), calls)

    record_end = record

    def acts_like(self, side, recording):
        return self.verdict(recording.result.total) == self.verdict(self.ends[side])

    def blamed(self):
        return [(f.call.name, f.proof) for f in SwapSearch(self, Plan(level="kernel")).find()]


def test_last_digits_before_and_after_the_guilty_call_are_not_blamed():
    names = [*["elu", "norm"] * 50, "guilty", *["elu", "norm"] * 50]
    program = Program(names, {"elu": ROUNDING, "norm": ROUNDING, "guilty": 1})
    assert program.blamed() == [("guilty", "swap")]


def test_a_large_difference_that_the_verdict_ignores_is_not_blamed():
    program = Program(["dropout", "guilty"] * 3, {"dropout": 10, "guilty": 1}, lambda x: x % 10)
    assert program.blamed() == [("guilty", "swap")]


def test_both_causes_of_another_output_are_named():
    program = Program(["first", "elu", "second"], {"first": 1, "elu": ROUNDING, "second": 1})
    program.check = OutputCheck()
    assert program.blamed() == [("second", "swap"), ("first", "part")]


def test_builds_whose_calls_agree_are_recorded_once_each():
    program = Program(["add"] * 3, {})
    program.count = 0
    assert program.blamed() == []
    assert program.count == 2
