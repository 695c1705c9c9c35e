"""Run a proposal, and say whether the repro then acts as it does on the good build."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from torchbisect.engine.bisect.pair import BAD, GOOD, Pair
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.sampling import take_samples
from torchbisect.engine.workaround.answer import Workaround
from torchbisect.engine.workaround.proposals import Proposal
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

_SPARE_SECONDS = 20


class Verifier:
    def __init__(self, pair: Pair, scripts: Sequence[Repro]) -> None:
        """`scripts` are the repro's forms as a script. The first that has the bug is used."""
        self.pair = pair
        self._run = pair.runs.pipeline.executor.run_trial
        self._output = OutputCheck(pair.runs.pipeline.options.tolerance)
        self.script = self._choose(scripts)
        run = partial(self._run_script, self.script, pair.conditions[GOOD])
        with pair.runs.pipeline.progress.step(f"record what it prints on {pair.name(GOOD)}"):
            self.good = take_samples(self._output, run)
        self.needs_graphs = bool(self.good.graphs)

    def _choose(self, scripts: Sequence[Repro]) -> Repro:
        pair = self.pair
        for script in scripts:
            if script is pair.runs.repro or pair.check.name != "exit":
                return script
            good, bad = (self._run_script(script, each, warm=True) for each in pair.conditions)
            if bad.failure and not good.failure:
                return script
        raise TorchbisectError(f"{pair.runs.repro.name} does not show the bug without pytest")

    def run_quickly(self, side: int, script: Repro) -> Result:
        """A warm run, which is not given long if the bug is a hang."""
        conditions = self.pair.conditions[side]
        slowest = max(r.seconds or 0 for r in (self.good, *self.pair.results) if not _hung(r))
        limit = min(
            3 * slowest + _SPARE_SECONDS * (not _hung(self.pair.results[BAD])), conditions.timeout
        )
        return self._run_script(script, replace(conditions, timeout=limit), warm=True)

    def may_work(self, proposal: Proposal) -> bool:
        """A quick test on the bad build."""
        pair = self.pair
        result = self.run_quickly(BAD, self._applied(proposal, [pair.name(BAD)]))
        if not self._acts_well(proposal, result):
            return False
        if not pair.check.baseline:
            return pair.check.verdict(result) is Verdict.GOOD
        return self._judged(proposal, pair.name(BAD), warm=True) is not None

    def verify(self, proposal: Proposal, versions: Sequence[str]) -> Workaround | None:
        """Run it cold on each version, and offer it for those where it works."""
        results = {}
        for version in versions:
            with self.pair.runs.pipeline.progress.step(f"try a {proposal.kind} on {version}"):
                if result := self._judged(proposal, version, warm=False):
                    results[version] = result
        if not results:
            return None
        working, source = sorted(results, key=Version), self.script.source
        diff = difflib.unified_diff(
            source.splitlines(), proposal.edited.splitlines(), n=1, lineterm=""
        )
        build = self.pair.conditions[BAD].build
        return Workaround(
            kind=proposal.kind,
            summary=proposal.summary,
            code="\n".join(list(diff)[2:]) if proposal.edited else proposal.code(build, working),
            repro=self._applied(proposal, working).source,
            versions=working,
            graphs=results[working[0]].graphs or 0,
        )

    def _judged(self, proposal: Proposal, version: str, *, warm: bool) -> Result | None:
        pair, runs = self.pair, self.pair.runs
        build = pair.catalog.build_ref(Version(version), runs.fixed.target)
        conditions = runs.pipeline.planner.plan(runs.repro, build, runs.fixed)
        if isinstance(conditions, Result):
            return None
        if version != pair.name(BAD):
            runs.pipeline.executor.release(keep=pair.conditions[BAD].environment)
        run = partial(self._run_script, self._applied(proposal, [version]), conditions)
        result = run(warm)
        if not self._acts_well(proposal, result):
            return None
        if pair.check.baseline:
            # The good build runs the same text, so that both have the same imports.
            baseline = partial(
                self._run_script, self._applied(proposal, [version]), pair.conditions[GOOD]
            )
            result = take_samples(pair.check, run, baseline, warm=warm)
        return result if pair.check.verdict(result) is Verdict.GOOD else None

    def _acts_well(self, proposal: Proposal, result: Result) -> bool:
        """It passes, prints what the good build prints, and has not just stopped compiling."""
        if result.outcome is not Outcome.PASS:
            return False
        if self.needs_graphs and not result.graphs and proposal.kind != "disable":
            return False
        is_comparable = not self._output.why_unknown(self.good)
        return not (is_comparable and self._output.difference(self.good, result))

    def _applied(self, proposal: Proposal, versions: Sequence[str]) -> Repro:
        build = self.pair.conditions[BAD].build
        return self.script.with_source(proposal.applied(self.script.source, build, versions))

    def _run_script(self, script: Repro, conditions: Conditions, warm: bool) -> Result:
        return self._run(script, conditions.measured, warm=warm and self.pair.runs.may_be_warm)


def _hung(result: Result) -> bool:
    return result.outcome is Outcome.TIMEOUT
