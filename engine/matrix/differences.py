"""Where the output, time or memory of a passing repro differs between the builds of a grid."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, product

from packaging.version import Version

from torchbisect.engine.checks.check import Check, CheckOptions, Direction
from torchbisect.engine.checks.choice import cost_check, make_check
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.checks.symptoms import SYMPTOM_CHECKS, SymptomCheck, compiles_nothing
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference, Series
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.results.measurements import Sample
from torchbisect.runners.results.result import Conditions, Result

# The result of a row for a check under these conditions. None if it is only read, and not stored.
Measure = Callable[[Row, Check, Conditions], Result | None]


def add_differences(
    grid: Grid,
    options_of: Callable[[Row], CheckOptions],
    baseline: Version | None,
    measure: Measure,
) -> None:
    """A check that was asked for compares each build with the baseline. Otherwise the output of
    neighbouring builds is compared, which does not change the exit status.
    """
    for row in grid.rows:
        passing = [cell for cell in grid.cells_in(row) if cell.verdict is Verdict.GOOD]
        if len(passing) == 1 and options_of(row).name == "output":
            grid.without_output[row] = "passed on only one build"
        if len(passing) < 2 and not (passing and baseline):
            continue
        options, comparer = options_of(row), _RowComparer(grid, row, measure)
        if options.name is None:
            check = OutputCheck(options.tolerance)
            # More runs are needed only where the cells' own runs printed something different.
            for old, new in pairwise(passing):
                if check.may_differ(old.result, new.result):
                    comparer.output(check, old, new, is_asked=False)
                elif (alike := check.difference(old.result, new.result)) is not None:
                    comparer.add_compared(alike.compared)
        elif options.name != "exit":
            comparer.with_baseline(options, passing, baseline)


class _RowComparer:
    def __init__(self, grid: Grid, row: Row, measure: Measure) -> None:
        self._grid = grid
        self._row = row
        self._measure = measure

    def with_baseline(
        self, options: CheckOptions, cells: list[Cell], baseline: Version | None
    ) -> None:
        base = next((cell for cell in cells if baseline in (None, cell.version)), None)
        if base is None:
            self._grid.undecided.append(f"{self._row} does not pass on the baseline, {baseline}.")
            if options.name == "output":
                self._grid.without_output[self._row] = "did not pass on the baseline"
            return
        others = [cell for cell in cells if cell is not base]
        if isinstance(asked := make_check(options), SymptomCheck):
            self._symptom(asked, base, others)
            return
        if options.name in ("auto", "output"):
            check = OutputCheck(options.tolerance)
            had_output = [self.output(check, base, cell, is_asked=True) for cell in others]
            if options.name == "output" and not all(had_output):
                self._grid.without_output[self._row] = "had no steady output"
        if options.name != "output":
            self._cost(options, base, others)
        if options.name == "auto":
            self._note_symptoms(OutputCheck(options.tolerance), base, others)

    def output(self, check: OutputCheck, old: Cell, new: Cell, *, is_asked: bool) -> bool:
        """Return whether there was anything to compare."""
        before, after = (self._judged(check, cell, is_asked=is_asked) for cell in (old, new))
        found = check.difference(before, after) if before and after else None
        if found is None or not (before and after):
            return False
        self.add_compared(found.compared)
        remarks = [f"{part} was left out." for part in found.left_out]
        if found:
            evidence = check.evidence(before, after)
            self._grid.differences.append(
                RowDifference(self._row, old.version, new.version, evidence, is_asked)
            )
        elif found.rounding_note:
            remarks.append(found.rounding_note)
        where = f"{self._row} on {old.version} and {new.version}"
        self._grid.undecided += [f"{where}: {remark}" for remark in remarks]
        return bool(found.compared)

    def add_compared(self, names: Iterable[str]) -> None:
        self._grid.compared = list(dict.fromkeys([*self._grid.compared, *names]))

    def _cost(self, options: CheckOptions, base: Cell, others: list[Cell]) -> None:
        check = cost_check(options).against(base.result.conditions.measured)
        if not (before := self._judged(check, base, is_asked=True)):
            return
        results = {
            cell.version: r for cell in others if (r := self._judged(check, cell, is_asked=True))
        }
        quantities = []
        for version, after in results.items():
            if direction := check.direction(before, after):
                evidence, is_worse = (
                    check.evidence(before, after),
                    direction is Direction.REGRESSION,
                )
                self._grid.differences.append(
                    RowDifference(self._row, base.version, version, evidence, is_worse)
                )
                quantities.append(check.findings(after)[0].quantity)
        if not results:
            return
        self.add_compared(quantity.check for quantity in check.quantities)
        for quantity in dict.fromkeys(quantities or [check.quantities[0]]):
            one = replace(check, quantities=(quantity,))
            values = {version: one.values(result.samples) for version, result in results.items()}
            values[base.version] = one.values(
                [s for r in results.values() for s in _baseline_samples(r)]
            )
            self._grid.series.append(Series(self._row, quantity.name, dict(sorted(values.items()))))

    def _symptom(self, check: SymptomCheck, base: Cell, others: list[Cell]) -> None:
        before, *results = (self._judged(check, cell, is_asked=True) for cell in (base, *others))
        judged = list(filter(None, [before, *results]))
        if check.name == "compile" and judged and compiles_nothing(judged):
            self._grid.without_graphs.append(self._row)
        elif before and any(results):
            self.add_compared([check.name])
        for cell, after in zip(others, results, strict=True):
            if before and after and check.difference(before, after):
                evidence, is_worse = check.evidence(before, after), check.is_worse(before, after)
                self._grid.differences.append(
                    RowDifference(self._row, base.version, cell.version, evidence, is_worse)
                )

    def _note_symptoms(self, output: OutputCheck, base: Cell, others: list[Cell]) -> None:
        """They come from the runs that compared the output, and fail nothing."""
        before, *results = (self._judged(output, cell, is_asked=False) for cell in (base, *others))
        for check, (cell, after) in product(SYMPTOM_CHECKS, zip(others, results, strict=True)):
            if before and after and check.note(before, after):
                evidence = check.evidence(before, after)
                self._grid.differences.append(
                    RowDifference(self._row, base.version, cell.version, evidence, fails=False)
                )

    def _judged(self, check: Check, cell: Cell, *, is_asked: bool) -> Result | None:
        result = self._measure(self._row, check, cell.result.conditions.measured)
        why = result and check.why_unknown(result)
        said = f"{self._row} on {cell.version}: {why}."
        if why and is_asked and said not in self._grid.undecided:
            self._grid.undecided.append(said)
        return None if why else result


def _baseline_samples(result: Result) -> Iterator[Sample]:
    yield from result.measurements.baseline_samples if result.measurements else ()
