"""Give a small program its last form, and confirm that cold, with only what its header lists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from packaging.requirements import Requirement

from torchbisect.engine.bisect.pair import BAD, GOOD
from torchbisect.engine.shrink import assertions
from torchbisect.engine.shrink.dependencies import libraries_of
from torchbisect.engine.shrink.judges import CostJudge, FailureJudge, Judge, OutputJudge
from torchbisect.engine.shrink.program import Program
from torchbisect.engine.shrink.script import formatted, with_header
from torchbisect.engine.shrink.trials import Trials
from torchbisect.runners.common.parallel import in_parallel
from torchbisect.runners.options import requirements_of
from torchbisect.runners.repro.package_names import distribution_of
from torchbisect.runners.repro.repro import Repro, repro_from_files
from torchbisect.runners.results.result import Conditions, Outcome, Result

_MOST_FORMS = 3


@dataclass(frozen=True)
class Confirmed:
    script: Repro
    results: tuple[Result, Result]  # on the good and the bad build
    has_assertion: bool


class Confirmation:
    def __init__(self, trials: Trials, judge: Judge) -> None:
        self._trials, self._judge, self._pair = trials, judge, trials.pair

    def confirm(self, program: Program) -> Confirmed | None:
        seen = self._judge.test(program)
        if not seen or any(sample.drew_random for sample in seen.good.samples):
            program = assertions.seeded(program)
        forms = zip(range(_MOST_FORMS), self._with_assertion(program), strict=False)
        for _, form in forms:
            if confirmed := self._confirm_form(form, has_assertion=True):
                return confirmed
        has_assertion = isinstance(self._judge, FailureJudge) and assertions.ends_in_assertion(
            program
        )
        return self._confirm_form(program, has_assertion=has_assertion)

    def _with_assertion(self, program: Program) -> Iterator[Program]:
        judge, trials = self._judge, self._trials
        if isinstance(judge, CostJudge):
            if judge.quantity.name in ("run time", "compile time", "peak memory"):
                yield from assertions.asserting_the_cost(program, judge.quantity.check, trials)
        elif isinstance(judge, OutputJudge):
            for form in assertions.asserting_the_output(program, judge.kept, trials):
                if _only_the_assertion_fails(*(trials.run(s, form.text) for s in (GOOD, BAD))):
                    yield form
        elif not (assertions.ends_in_assertion(program) or self._pair.results[GOOD].failure):
            yield from filter(judge.test, assertions.asserting_a_value(program, trials))

    def _confirm_form(self, program: Program, *, has_assertion: bool) -> Confirmed | None:
        for script, conditions in self._scripts(program, has_assertion=has_assertion):
            if results := self._run(script, conditions, has_assertion=has_assertion):
                return Confirmed(script, results, has_assertion)
        return None

    def _scripts(
        self, program: Program, *, has_assertion: bool
    ) -> Iterator[tuple[Repro, list[Conditions]]]:
        """With only the dependencies that it imports, and then with all that the original has."""
        pair, original = self._pair, self._trials.script
        runs, libraries = pair.runs, libraries_of(program, pair)
        declared = requirements_of(original, runs.fixed.with_)
        own = {name.partition("/")[0].removesuffix(".py") for name in original.files}
        names = {*map(distribution_of, libraries - own), pair.builds[BAD].package} - {"torch"}
        needed = [text for text in declared if Requirement(text).name in names]
        # A name that is only a guess could be a stranger's package.
        environment = pair.conditions[BAD].environment
        installed = environment.packages.keys() if environment else set()
        needed += sorted(names & installed - {Requirement(text).name for text in declared})
        helpers = original.header.options.files
        text, asked = formatted(program.text), runs.pipeline.options
        also: dict[str, object] = {}
        if not has_assertion and pair.check.name != "exit":
            header = original.header.options
            also = {"check": pair.check.name, "metric": asked.metric or header.metric}

        def script(dependencies: list[str], files: list[str]) -> Repro:
            source = with_header(text, dependencies, original, also | {"files": files})
            others = dict(list(original.files.items())[1:]) if files else {}
            return repro_from_files("small_repro", source.encode(), others)

        if libraries <= {"numpy"} or not (runs.repro.project or libraries & own):
            small, fixed = script(needed, []), replace(runs.fixed, with_=())
            planned = [runs.pipeline.planner.plan(small, build, fixed) for build in pair.builds]
            if len(usable := [each for each in planned if isinstance(each, Conditions)]) == 2:
                yield small, usable
        if runs.repro.project or helpers or needed != declared or libraries - {"numpy"}:
            yield script(needed if runs.repro.project else declared, helpers), list(pair.conditions)

    def _run(
        self, script: Repro, conditions: list[Conditions], *, has_assertion: bool
    ) -> tuple[Result, Result] | None:
        judge, trials = self._judge, self._trials
        if not (has_assertion or isinstance(judge, FailureJudge)):
            seen = judge.compare(lambda side: trials.run_cold(script, conditions[side].measured))
            return (seen.good, seen.bad) if seen else None
        progress = self._pair.runs.pipeline.progress
        run = partial(trials.run_cold, script)
        good, bad = results = in_parallel(run, conditions, trials.workers, progress)
        if isinstance(judge, FailureJudge):
            return (good, bad) if judge.compare(results.__getitem__) else None
        return (good, bad) if _only_the_assertion_fails(good, bad) else None


def _only_the_assertion_fails(good: Result, bad: Result) -> bool:
    return good.outcome is Outcome.PASS and str(bad.signature).startswith("AssertionError")
