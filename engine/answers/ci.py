"""A grid for CI: as JUnit XML, and as Markdown."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from packaging.version import Version

from torchbisect.engine.answers import differences
from torchbisect.engine.answers.document import (
    Block,
    Diff,
    Item,
    Line,
    Paragraph,
    Section,
    Span,
    TextTable,
)
from torchbisect.engine.answers.markdown import write_document
from torchbisect.engine.answers.matrix import (
    MOST_LISTED,
    UNEXPECTED_PASS,
    cell_mark,
    matrix_document,
)
from torchbisect.engine.matrix.bug_letters import Bugs
from torchbisect.engine.matrix.cells import Cell
from torchbisect.engine.matrix.grid import Grid, Row, RowDifference
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.results.result import Outcome

_LONGEST_LOG = 20_000
_MOST_DIFFS = 20


def as_junit(grid: Grid) -> str:
    """Write a suite for each build. A known failure counts as skipped, as pytest's xfail does."""
    failing: dict[tuple[Row, Version], list[RowDifference]] = {}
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


def _add_case(suite: Element, row: Row, cell: Cell, failing: list[RowDifference]) -> None:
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
    elif cell.is_flaky_test:
        failed = next((each for each in (result, *cell.repeats) if each.failure), result)
        SubElement(case, "skipped", message=f"flaky: {printable(failed.signature or '')}")
    elif result.outcome is not Outcome.PASS:
        SubElement(
            case, "skipped", message=f"known failure: {message}" if result.failure else message
        )
    elif cell.is_unexpected_pass:
        SubElement(case, "system-out").text = UNEXPECTED_PASS


def as_markdown(grid: Grid) -> str:
    """Long lists are cut, since GitHub drops a summary of over 1 MiB."""
    document = matrix_document(grid)
    sections = [_with_few_diffs(each).shortened(MOST_LISTED) for each in document.sections]
    return write_document(
        replace(
            document,
            headline=f"torchbisect: {document.headline}",
            sections=[_grid_section(grid), *sections],
        )
    )


def _with_few_diffs(section: Section) -> Section:
    rest = section.blocks[_MOST_DIFFS:]
    captions = [Item(block.caption) if isinstance(block, Diff) else block for block in rest]
    return replace(section, blocks=[*section.blocks[:_MOST_DIFFS], *captions])


def _grid_section(grid: Grid) -> Section:
    bugs, differing = Bugs(grid.cells), grid.differing

    def mark(row: Row, version: Version) -> Line:
        if (cell := grid.filled.get((row, version))) is None:
            return ""
        difference = differing.get((row, version))
        text = cell_mark(bugs, cell, difference)
        is_surprise = not cell.expected or (difference and difference.fails)
        return (Span(f"{text} !", "strong"),) if is_surprise else text

    def is_plain(row: Row) -> bool:
        return all(c.expected and (row, c.version) not in differing for c in grid.cells_in(row))

    rows = [
        [str(row), *(mark(row, version) for version in grid.versions)]
        for row in sorted(grid.rows, key=is_plain)[:MOST_LISTED]
    ]
    blocks: list[Block] = [TextTable(["torch", *map(str, grid.versions)], rows)] if rows else []
    if len(grid.rows) > MOST_LISTED:
        blocks.append(Paragraph(f"And {len(grid.rows) - MOST_LISTED} more."))
    blocks += [Item(f"{bug.letter}: {message}") for bug, message in bugs.legend()[:MOST_LISTED]]
    if any(cell.result.compiled_nothing for cell in grid.cells):
        blocks.append(Item("pass*: it compiled no graph"))
    return Section("", blocks)
