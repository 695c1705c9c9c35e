"""A grid for CI: as JUnit XML, and as Markdown."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from packaging.version import Version

from torchbisect.engine.answers import differences
from torchbisect.engine.answers.markdown import as_text, fenced
from torchbisect.engine.matrix.bug_letters import Bugs
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.findings import findings_of
from torchbisect.engine.matrix.grid import Difference, Grid, Row
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.results.result import Outcome

_LONGEST_LOG = 20_000
_MOST_DIFFS = 20
_MOST_LINES = 300  # GitHub drops a summary of over 1 MiB
UNEXPECTED_PASS = "It passes here, but `known-bad` says it fails. Update the header."


def grid_headline(grid: Grid) -> str:
    """The answer of a matrix, in a line."""
    cells = grid.cells
    if nothing := why_nothing_ran(grid):
        return nothing
    new = sum(cell.is_new_failure for cell in cells)
    errors = sum(cell.result.outcome is Outcome.ERROR for cell in cells)
    known = sum(cell.verdict is Verdict.BAD for cell in cells) - new
    failing = sum(each.fails for each in grid.differences)
    sentences = (
        _of_suite(grid) if grid.is_suite else [f"{counted(new, 'new failure')}."] * bool(new)
    )
    sentences += [f"{counted(failing, 'difference')} from the baseline."] * bool(failing)
    sentences = sentences or ["Nothing new failed."]
    if others := len(grid.differences) - failing:
        sentences.append(f"{counted(others, 'other difference')} between passing builds.")
    sentences += [f"{counted(len(grid.undecided), 'comparison')} had no answer."] * bool(
        grid.undecided
    )
    sentences += [f"{counted(errors, 'run')} could not take place."] * bool(errors)
    sentences += [f"The headers list {counted(known, 'failure')} as known."] * bool(known)
    return " ".join(sentences)


def why_nothing_ran(grid: Grid) -> str | None:
    skipped = grid.cells and all(cell.result.outcome is Outcome.SKIP for cell in grid.cells)
    if not (grid.ran_no_test or skipped):
        return None
    start = "No test ran on any build" if grid.ran_no_test else "Every repro was skipped"
    reasons = Counter(cell.result.signature for cell in grid.cells if cell.result.signature)
    return ": ".join([start, *(reason for reason, _ in reasons.most_common(1))])


def _of_suite(grid: Grid) -> list[str]:
    findings = [each for each in findings_of(grid) if not each.is_known]
    new = [each for each in findings if not each.everywhere]
    tests, always = ({row for f in some for row in f.cells} for some in (new, findings))
    versions = ", ".join(map(str, sorted({v for each in new for v in each.versions})))
    causes = f", from {counted(len(new), 'cause')}" * (len(tests) > 1)
    return [
        *[f"{counted(len(tests), 'new failure')} on torch {versions}{causes}."] * bool(new),
        *[f"{counted(len(always - tests), 'test')} failed on every build."] * bool(always - tests),
    ]


def as_junit(grid: Grid) -> str:
    """A suite for each build. A known failure counts as skipped, as pytest's xfail does."""
    failing: dict[tuple[Row, Version], list[Difference]] = {}
    for found in filter(lambda each: each.fails, grid.differences):
        failing.setdefault((found.row, found.after), []).append(found)
    root = Element("testsuites", name="torchbisect")
    for version in grid.versions:
        suite = SubElement(root, "testsuite", name=f"torch {version}")
        for row in grid.rows:
            if cell := grid.filled.get((row, version)):
                _add_case(suite, row, cell, failing.get((row, version), []))
    for each in (root, *root):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        each.attrib |= {name: str(len(each.findall(f".//{tag}"))) for name, tag in tags.items()}
        each.set("time", f"{sum(float(c.attrib['time']) for c in each.iter('testcase')):.3f}")
    indent(root)
    text = printable(tostring(root, "unicode", xml_declaration=True))
    return text.translate({0xFFFE: "?", 0xFFFF: "?"}) + "\n"


def _add_case(suite: Element, row: Row, cell: Cell, failing: list[Difference]) -> None:
    result = cell.result
    place = f"torch-{cell.version}".replace(".", "_")  # readers split a class name at its dots
    case = SubElement(
        suite, "testcase", classname=place, name=str(row), time=f"{result.seconds or 0:.3f}"
    )
    message, log = printable(result.signature or ""), printable(result.log[-_LONGEST_LOG:])
    if cell.is_new_failure or result.outcome is Outcome.ERROR:
        tag = "failure" if cell.is_new_failure else "error"
        SubElement(case, tag, type=result.outcome.value, message=message).text = log
    elif failing:
        message = printable("; ".join(map(differences.sentence, failing)))
        failure = SubElement(case, "failure", type=failing[0].evidence.check, message=message)
        failure.text = "\n".join(each.evidence.difference or "" for each in failing)
    elif result.outcome is not Outcome.PASS:
        SubElement(
            case, "skipped", message=f"known failure: {message}" if result.failure else message
        )
    elif cell.is_unexpected_pass:
        SubElement(case, "system-out").text = UNEXPECTED_PASS


def as_markdown(grid: Grid) -> str:
    bugs, places = Bugs(grid.cells), [(r, c) for r in grid.rows for c in grid.cells_in(r)]

    def mark(cell: Cell | None) -> str:
        if cell is None:
            return ""
        bug, outcome = bugs.of(cell.result), cell.result.outcome
        text = f"{outcome} {bug.letter}" if bug else outcome + r"\*" * cell.result.compiled_nothing
        return text if cell.expected else f"**{text} !**"

    def listed(chosen: list[tuple[Row, Cell]]) -> list[str]:
        return [
            f"{row} on {c.version}: {c.result.signature or UNEXPECTED_PASS}" for row, c in chosen
        ]

    sections = {
        "New failures": listed([(r, c) for r, c in places if c.is_new_failure]),
        "Errors": listed([(r, c) for r, c in places if c.result.outcome is Outcome.ERROR]),
        "Differences from the baseline": [
            differences.sentence(d) for d in grid.differences if d.fails
        ],
        "Other differences": [differences.sentence(d) for d in grid.differences if not d.fails],
        "Not compared": grid.undecided,
        "New deprecation warnings": [f"{r} from {v} on: {text}" for r, v, text in grid.warnings],
        "Unexpected passes": listed([(r, c) for r, c in places if c.is_unexpected_pass]),
        "Changes": [
            f"{row}: {each.direction} from {each.before.conditions.build.version} "
            f"to {each.after.conditions.build.version}"
            for row in grid.rows
            for each in grid.changes_in(row)
        ],
        "Legend": [f"{bug.letter}: {message}" for bug, message in bugs.legend()]
        + ["pass*: it compiled no graph"] * any(c.result.compiled_nothing for _, c in places),
        "Skipped": listed([(r, c) for r, c in places if c.result.outcome is Outcome.SKIP]),
    }
    counts = zip(("new failure", "error", "difference"), map(len, sections.values()), strict=False)
    headline = ", ".join(counted(n, noun) for noun, n in counts if n) or "nothing new failed"
    headline = as_text(why_nothing_ran(grid) or headline)
    rows = sorted(grid.rows, key=lambda row: all(cell.expected for cell in grid.cells_in(row)))
    table = [["torch", *map(str, grid.versions)], ["---"] * (len(grid.versions) + 1)]
    table += [
        [as_text(str(row)), *(mark(grid.filled.get((row, v))) for v in grid.versions)]
        for row in rows[:_MOST_LINES]
    ]
    blocks = [f"## torchbisect: {headline}", "\n".join(f"| {' | '.join(r)} |" for r in table)]
    blocks += _more(len(rows))
    for title, lines in sections.items():
        if lines:
            items = "\n".join(f"- {as_text(line)}" for line in lines[:_MOST_LINES])
            blocks += [f"### {title}", items, *_more(len(lines))]
    for found in [each for each in grid.differences if each.evidence.difference][:_MOST_DIFFS]:
        blocks += [
            as_text(differences.sentence(found)),
            fenced(str(found.evidence.difference), "diff"),
        ]
    blocks += [f"The whole suite works on `{grid.pin}`."] * bool(grid.pin)
    return "\n\n".join(blocks) + "\n"


def _more(count: int) -> list[str]:
    return [f"And {count - _MOST_LINES} more."] * (count > _MOST_LINES)
