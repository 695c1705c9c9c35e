"""A matrix of a project's tests on one screen: what newly fails, where, and what to pin."""

import shlex
from collections import Counter
from collections.abc import Sized

from rich.console import RenderableType
from rich.text import Text

from torchbisect.engine.answers.ci import grid_headline
from torchbisect.engine.matrix.findings import (
    Finding,
    findings_of,
    nearest_pass,
    working_and_failing,
)
from torchbisect.engine.matrix.grid import Grid
from torchbisect.runners.common.words import counted
from torchbisect.runners.results.result import Outcome
from torchbisect.terminal.grid import other_sections, render_sections, render_table, totals
from torchbisect.terminal.output import plain

_MOST_ROWS, _MOST_FINDINGS, _MOST_LINES = 12, 5, 3


def render_suite(grid: Grid, bisect: list[str], command: list[str]) -> list[RenderableType]:
    """`bisect` and `command` are the words before and after the flags of a test's bisection."""
    findings = findings_of(grid)
    new = [each for each in findings if not (each.everywhere or each.is_known)]
    lines = [
        line for each in new[:_MOST_FINDINGS] for line in _finding(grid, each, bisect, command)
    ]
    sections = {
        "New failures": lines + _more(new, _MOST_FINDINGS),
        "Failing on every build, so not because of an upgrade": _brief(
            [f for f in findings if f.everywhere]
        ),
        "Known failures": _brief([f for f in findings if f.is_known and not f.everywhere]),
        **{t: s[:_MOST_LINES] + _more(s, _MOST_LINES) for t, s in other_sections(grid).items()},
        "Skipped": _reasons(grid, Outcome.SKIP),
        "Errors": _reasons(grid, Outcome.ERROR),
    }
    is_small = len(grid.rows) <= _MOST_ROWS
    return [
        plain(grid_headline(grid), "bold"),
        Text(),
        *(render_table(grid) if is_small else []),
        *render_sections(sections),
        plain(totals(grid)),
        *[plain("For a row of each test, add --json or --html FILE.")] * (not is_small),
        *_pin(grid),
    ]


def _finding(grid: Grid, finding: Finding, bisect: list[str], command: list[str]) -> list[Text]:
    row, cell = finding.example
    lines = [_line(finding), plain(f"  {_where(finding)}")]
    if good := nearest_pass(grid, row, cell.version):
        ends = ["--good", str(good), "--bad", str(cell.version)]
        ends += [word for text in row.with_ for word in ("--with", text)]
        words = [*bisect, *ends, "--test", str(cell.result.test_id), "--", *command]
        lines.append(plain(f"  Next: {shlex.join(words)}"))
    return lines


def _line(finding: Finding) -> Text:
    letter = f"{finding.bug.letter}  " if finding.bug else ""
    return plain(letter, "bold") + plain(str(finding.example[1].result.signature))


def _where(finding: Finding) -> str:
    versions, test = ", ".join(map(str, finding.versions)), finding.example[1].result.test_id
    count = len(finding.cells)
    return f"{count} tests on {versions}, such as {test}" if count > 1 else f"{test} on {versions}"


def _brief(findings: list[Finding]) -> list[Text]:
    lines = [_line(each) + plain(f" ({_where(each)})") for each in findings[:_MOST_LINES]]
    return lines + _more(findings, _MOST_LINES)


def _reasons(grid: Grid, outcome: Outcome) -> list[Text]:
    cells = [cell for cell in grid.cells if cell.result.outcome is outcome]
    common = Counter(cell.result.reason for cell in cells).most_common()
    lines = []
    for reason, _ in common[:_MOST_LINES]:
        own = [cell for cell in cells if cell.result.reason == reason]
        names, versions = {c.repro for c in own}, sorted({c.version for c in own})
        what = counted(len(names), "test") if len(names) > 1 else own[0].repro
        lines.append(plain(f"{what} on {', '.join(map(str, versions))}: {reason}"))
    return lines + _more(common, _MOST_LINES)


def _more(items: Sized, shown: int) -> list[Text]:
    return [plain(f"And {len(items) - shown} more.")] * (len(items) > shown)


def _pin(grid: Grid) -> list[Text]:
    working, failing = working_and_failing(grid)
    ran = ", ".join(map(str, sorted(working | failing)))
    if grid.pin:
        return [plain(f"Pin {grid.pin}", "bold") + plain(f" (the suite was run on {ran})")]
    return [plain(f"There is no pin, since no build passes the whole suite (run: {ran}).")] * bool(
        failing and not working
    )
