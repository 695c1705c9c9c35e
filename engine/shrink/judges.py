"""Whether a candidate is still good on the good build, and has the same bug on the bad one."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torchbisect.engine.bisect.pair import BAD, GOOD
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.checks.output.comparison import Output, compare
from torchbisect.engine.checks.time_and_memory import CostCheck
from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.program import Edit, Program
from torchbisect.engine.shrink.statements import is_print
from torchbisect.engine.shrink.trees import uid_of
from torchbisect.engine.shrink.trials import Trials
from torchbisect.engine.syntax.names import Node
from torchbisect.runners.failures.failure import Failure, Frame
from torchbisect.runners.failures.noise import denoise
from torchbisect.runners.failures.signature import first_sentence, gist, root_cause
from torchbisect.runners.failures.wording import differ_only_in_numbers
from torchbisect.runners.results.result import Outcome, Result

_ROUNDS = 3  # of both builds, before a cost counts as higher
_ENOUGH = {"time": 0.12, "memory": 64 << 20}  # a difference that noise cannot explain


@dataclass(frozen=True)
class Seen:
    """The runs that showed the bug."""

    good: Result
    bad: Result


class Judge(Protocol):
    kept: frozenset[int]  # statements that show the bug, and that no edit should remove in passing

    def start(self, program: Program) -> Program | None:
        """Take the first program, or one that prints less. None if it does not show the bug."""

    def test(self, program: Program) -> Seen | None: ...

    def compare(self, run: Callable[[int], Result]) -> Seen | None:
        """Judge a script that `run` runs on either build."""

    def adopt(self, program: Program, seen: Seen) -> None:
        """This program is now the best."""


def make_judge(trials: Trials) -> Judge:
    check = trials.pair.check
    if isinstance(check, CostCheck):
        return CostJudge(trials, check)
    return OutputJudge(trials, check) if isinstance(check, OutputCheck) else FailureJudge(trials)


def _adopted(judge: Judge, program: Program) -> Program | None:
    if seen := judge.test(program):
        judge.adopt(program, seen)
    return program if seen else None


class FailureJudge:
    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._ends = [result.failure for result in trials.pair.results]
        self._check: int | None = None  # the script's own assertion, if that is what fails
        self.kept: frozenset[int] = frozenset()

    def start(self, program: Program) -> Program | None:
        self._check = None
        return _adopted(self, program)

    def test(self, program: Program) -> Seen | None:
        trials, hangs = self._trials, self._trials.pair.results[BAD].outcome is Outcome.TIMEOUT
        if self._check is not None and self._check not in program.uids:
            return None
        good = trials.run(GOOD, program.text) if hangs else None
        if good and not self.ends_alike(GOOD, good):
            return None
        bad = trials.run(BAD, program.text, seconds=4 * (good.seconds or 0) + 5 if good else None)
        if not (self.ends_alike(BAD, bad) and self._check in (None, self._own_check(program, bad))):
            return None
        good = good or trials.run(GOOD, program.text)
        return Seen(good, bad) if self.ends_alike(GOOD, good) else None

    def compare(self, run: Callable[[int], Result]) -> Seen | None:
        good, bad = run(GOOD), run(BAD)
        return (
            Seen(good, bad) if self.ends_alike(GOOD, good) and self.ends_alike(BAD, bad) else None
        )

    def adopt(self, program: Program, seen: Seen) -> None:
        self._trials.set_limits(seen.good, seen.bad)
        self._check = self._own_check(program, seen.bad)
        self.kept = frozenset(uid_of(node) for node in self._stack(program, seen.bad))

    def ends_alike(self, side: int, result: Result) -> bool:
        """Whether it ends as the repro does on that build."""
        ours, theirs = self._ends[side], result.failure
        if ours and theirs:
            return _is_same_failure(ours, theirs, self._trials.pair.builds[side].package)
        return not ours and result.outcome is Outcome.PASS

    def _stack(self, program: Program, result: Result) -> list[Node]:
        script = self._trials.script.command[1]
        frames = result.failure.frames if result.failure else ()
        lines = (frame.line for frame in frames if frame.in_repro and frame.file == script)
        return [program.statements[line] for line in lines if line in program.statements]

    def _own_check(self, program: Program, result: Result) -> int | None:
        failure, stack = result.failure, self._stack(program, result)
        if not (failure and failure.chain and stack):
            return None
        root = root_cause(failure)
        is_assertion = root.name == "AssertionError" and _is_in_a_test(root.frames[-1:])
        return uid_of(stack[-1]) if is_assertion or isinstance(stack[-1], ast.Raise) else None


def _is_in_a_test(frames: tuple[Frame, ...]) -> bool:
    return any(f.in_repro or "/testing/" in f.file or "unittest" in f.file for f in frames)


def _is_same_failure(ours: Failure, theirs: Failure, package: str) -> bool:
    """Lines of the script have moved, and a library's code may now be part of the script."""
    if (ours.kind, ours.signal, ours.status) != (theirs.kind, theirs.signal, theirs.status):
        return False
    if ours.kind != "exception":
        return differ_only_in_numbers(denoise(ours.last_words), denoise(theirs.last_words))
    a, b = root_cause(ours), root_cause(theirs)
    places = [
        [(f.file, f.function) for f in each.frames[-1:] if f.file.startswith(f"{package}/")]
        for each in (a, b)
    ]
    if a.name != b.name or places[0] != places[1]:
        return False
    if a.name == "AssertionError" and not places[0] and _is_in_a_test(b.frames[-1:]):
        return True  # its message is the script's own, and is shrunk too
    return differ_only_in_numbers(*(first_sentence(" ".join(gist(each))) for each in (a, b)))


class OutputJudge:
    """It follows one statement that prints some of the lines that differ."""

    def __init__(self, trials: Trials, check: OutputCheck) -> None:
        self._trials = trials
        self._check = check
        self.kept: frozenset[int] = frozenset()

    def start(self, program: Program) -> Program | None:
        self.kept = frozenset()
        prints = [uid_of(node) for node in program.statements.values() if is_print(node)]
        followed = self._check.difference(*self._trials.pair.results)
        lines = set(followed.diff().split("\n")) if followed else set()
        for uid in sorted(prints, reverse=True) if prints[1:] else ():
            others = dict.fromkeys(set(prints) - {uid}, trees.delete)
            quieter = program.after([Edit("prints", others)])
            seen = quieter and self.test(quieter)
            if seen and lines & set(self._difference(seen.good, seen.bad).split("\n")):
                self.kept = frozenset([uid])
                self.adopt(program, seen)
                return quieter
        self.kept = frozenset(prints if len(prints) == 1 else ())
        return _adopted(self, program)

    def test(self, program: Program) -> Seen | None:
        if not self.kept <= program.uids:
            return None
        return self.compare(lambda side: self._trials.run(side, program.text))

    def compare(self, run: Callable[[int], Result]) -> Seen | None:
        if not _output(bad := run(BAD)):
            return None
        if not (_output(good := run(GOOD)) and self._difference(good, bad)):
            return None
        again = run(GOOD), run(BAD)  # to tell noise from a change
        return Seen(good, bad) if self._difference(good, bad, *again) else None

    def adopt(self, program: Program, seen: Seen) -> None:
        self._trials.set_limits(seen.good, seen.bad)

    def _difference(self, *results: Result) -> str:
        """The results of the good and the bad build take turns."""
        texts = [[_output(each) for each in results[side::2]] for side in (GOOD, BAD)]
        found = compare(*(Output(each, (), self._check.tolerance) for each in texts))
        return found.diff() if found else ""


def _output(result: Result) -> str:
    passed = result.outcome is Outcome.PASS and result.samples
    return (result.samples[0].output or "") if passed else ""


class CostJudge:
    """The bad build must cost clearly more, both as a ratio and as an amount."""

    def __init__(self, trials: Trials, check: CostCheck) -> None:
        self._trials = trials
        self.quantity = check.quantities[0]
        ratio = check.findings(trials.pair.results[BAD])[0].ratio
        self._least_ratio = max(check.threshold, ratio.value**0.75)
        enough = _ENOUGH[check.name] if self.quantity.least else 0  # a metric has no known unit
        self._least_amount = min((ratio.value - 1) * ratio.base / 2, enough)
        self.kept: frozenset[int] = frozenset()

    def start(self, program: Program) -> Program | None:
        """The first program gets more tries, since a machine's speed drifts."""
        return next(filter(None, (_adopted(self, program) for _ in range(_ROUNDS))), None)

    def test(self, program: Program) -> Seen | None:
        return self.compare(lambda side: self._trials.run(side, program.text))

    def compare(self, run: Callable[[int], Result]) -> Seen | None:
        """The lowest cost of each build counts, since noise only adds."""
        lowest, results = [math.inf, math.inf], {}
        for _ in range(_ROUNDS):
            for side in (BAD, GOOD):
                results[side] = run(side)
                cost = self._cost(results[side])
                if cost is None or (side == BAD and cost < self._least_amount):
                    return None
                lowest[side] = min(lowest[side], cost)
            good, bad = lowest
            if bad < max(good * self._least_ratio, good + self._least_amount):
                return None
        return Seen(results[GOOD], results[BAD])

    def adopt(self, program: Program, seen: Seen) -> None:
        """As other work goes, the ratio grows. Asking for more of it keeps noise out."""
        self._trials.set_limits(seen.good, seen.bad)
        good, bad = (self._cost(each) or 1 for each in (seen.good, seen.bad))
        self._least_ratio = max(self._least_ratio, (bad / good) ** 0.5)

    def _cost(self, result: Result) -> float | None:
        passed = result.outcome is Outcome.PASS and result.samples
        return self.quantity.value(result.samples[0]) if passed else None
