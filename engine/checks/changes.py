"""Find the changes in a sequence of results: the neighbours that behave differently."""

import itertools
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from torchbisect.engine.checks.check import Check, Direction
from torchbisect.engine.checks.quantities import COMPILE_TIME, RUN_TIME, formatted
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted
from torchbisect.runners.results.inputs import disagreement
from torchbisect.runners.results.result import Result


@dataclass(frozen=True)
class Change:
    direction: Direction
    before: Result
    after: Result
    last_pass: Result | None  # the newest pass that is no newer than `before`

    @property
    def doubt(self) -> str | None:
        """Why the build may not be the cause. Only stored results can have such a reason."""
        what = disagreement(self.before.inputs, self.after.inputs)
        return what and f"The build may not be the cause: the two runs also differ in {what}."


def find_changes(oldest_first: Iterable[Result], check: Check) -> list[Change]:
    """Return the changes. A result with no verdict is ignored, so a change may span it."""
    changes = []
    last_pass = None
    judged = (result for result in oldest_first if check.verdict(result) is not Verdict.UNKNOWN)
    for before, after in itertools.pairwise(judged):
        if check.verdict(before) is Verdict.GOOD:
            last_pass = before
        if direction := check.direction(before, after):
            changes.append(Change(direction, before, after, last_pass))
    return changes


def compile_remark(before: Result, after: Result) -> str | None:
    """A note for a change whose passing end compiled no graph, and so proves less."""
    for passing, failing in [(before, after), (after, before)]:
        if passing.compiled_nothing:
            breaks = (
                f" ({counted(passing.graph_breaks, 'graph break')})" if passing.graph_breaks else ""
            )
            name = passing.conditions.build.name
            remark = f"{name} compiled no graph{breaks}"
            if failing.graphs:
                other = failing.conditions.build.name
                remark += f", while {other} compiled {counted(failing.graphs, 'graph')}"
            return f"{remark}. So the pass on {name} does not show that compiling works."
    return None


def time_remarks(before: Result, after: Result) -> list[str]:
    """For a repro that compiles: its two times apart, and the counts of dynamo that moved."""
    series = [after.measurements.baseline_samples if after.measurements else (), after.samples]
    if not all(series) or not any(each.compile_seconds for samples in series for each in samples):
        return []
    remarks = []
    for quantity in (RUN_TIME, COMPILE_TIME):
        middles = (statistics.median(quantity.read(s) or 0 for s in samples) for samples in series)
        old, new = (formatted(quantity.name, middle) for middle in middles)
        remarks.append(f"The {quantity.name} went from {old} to {new}.")
    counts = {
        "graphs": (before.graphs, after.graphs),
        "graph breaks": (before.graph_breaks, after.graph_breaks),
        "recompiles": (series[0][0].recompiles, series[1][0].recompiles),
    }
    moved = ((what, a, b) for what, (a, b) in counts.items() if a != b and None not in (a, b))
    return remarks + [f"The number of {what} went from {a} to {b}." for what, a, b in moved]
