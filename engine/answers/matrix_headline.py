"""The first line of a matrix's document."""

from collections import Counter
from collections.abc import Iterable

from packaging.version import Version

from torchbisect.engine.checks.output.comparison import listed
from torchbisect.engine.matrix.grid import Grid
from torchbisect.runners.common.words import counted
from torchbisect.runners.repro.gpu_detection import FELL_BACK
from torchbisect.runners.results.result import Outcome


def headline(grid: Grid) -> str:
    if not (grid.is_partial or grid.stopped):
        return _why_nothing_ran(grid) or _outcome(grid)
    if not grid.cells:
        return (
            "The matrix stopped before any cell was done." if grid.stopped else "No cell is done."
        )
    done = counted(len(grid.cells), "cell")
    start = f"The matrix stopped after {done}" if grid.stopped else f"After {done}"
    return f"{start}: {_outcome(grid)}"


def _why_nothing_ran(grid: Grid) -> str | None:
    if grid.ran_no_test:
        start = "No test ran on any build"
    elif grid.cells and all(cell.result.outcome is Outcome.SKIP for cell in grid.cells):
        start = "Every repro was skipped"
    else:
        return None
    reasons = Counter(cell.result.signature for cell in grid.cells if cell.result.signature)
    return f"{start}: {reasons.most_common()[0][0]}" if reasons else start


def _outcome(grid: Grid) -> str:
    cells = grid.cells
    new = sum(cell.is_new_failure for cell in cells)
    failing = sum(each.fails for each in grid.differences)
    sentences = []
    if grid.is_suite:
        sentences += _suite_outcome(grid)
    elif new:
        sentences.append(f"{counted(new, 'new failure')}.")
    if failing:
        sentences.append(f"{counted(failing, 'difference')} from the baseline.")
    sentences += _nothing_to_compare(grid)
    if not sentences:
        sentences.append("Nothing new failed.")
    return " ".join([*sentences, *_asides(grid)])


def _asides(grid: Grid) -> list[str]:
    """Return the sentences about what is no new failure."""
    cells, sentences = grid.cells, []
    if others := sum(not each.fails for each in grid.differences):
        sentences.append(f"{counted(others, 'other difference')} between passing builds.")
    if flaky := {cell.repro for cell in cells if cell.is_flaky_test}:
        sentences.append(f"{counted(len(flaky), 'flaky test')} did not count.")
    if grid.undecided:
        sentences.append(f"{counted(len(grid.undecided), 'comparison')} had no answer.")
    if errors := sum(cell.result.outcome is Outcome.ERROR for cell in cells):
        sentences.append(f"{counted(errors, 'run')} could not take place.")
    if known := sum(cell.fails and cell.known_bad for cell in cells):
        sentences.append(f"The headers list {counted(known, 'failure')} as known.")
    if on_cpu := grid.fell_back_to_cpu:
        who = on_cpu[0] if len(on_cpu) == 1 else f"Each of {len(on_cpu)} repros"
        sentences.append(f"{who} {FELL_BACK}")
    return sentences


def _nothing_to_compare(grid: Grid) -> list[str]:
    sentences = []
    if silent := grid.had_nothing_to_compare:
        reasons = listed([f"{row} {why}" for row, why in silent.items()])
        sentences.append(f"There was nothing to compare: {reasons}.")
    if eager := grid.had_nothing_compiled:
        names = listed([str(row) for row in eager])
        sentences.append(f"There was nothing to compare: {names} compiled nothing.")
    return sentences


def _suite_outcome(grid: Grid) -> list[str]:
    findings = [each for each in grid.findings if not each.is_known]
    new = [each for each in findings if not each.everywhere]
    tests = {row for each in new for row in each.cells}
    sentences = []
    if new:
        versions = listed_versions(version for each in new for version in each.versions)
        causes = f", from {counted(len(new), 'cause')}" if len(tests) > 1 else ""
        sentences.append(f"{counted(len(tests), 'new failure')} on torch {versions}{causes}.")
    if always := {row for each in findings for row in each.cells} - tests:
        sentences.append(f"{counted(len(always), 'test')} failed on every build.")
    return sentences


def listed_versions(versions: Iterable[Version]) -> str:
    return ", ".join(map(str, sorted(set(versions))))
