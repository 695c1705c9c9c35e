"""A bisection in the terminal: the answer, then the evidence, then the method."""

import sys

from rich.text import Text

from torchbisect.engine.answers import differences, summary
from torchbisect.engine.answers.document import Fact
from torchbisect.engine.answers.markdown import render_markdown
from torchbisect.engine.bisect import wording
from torchbisect.engine.bisect.answer import Bisection, FoundChange, Operator, Tested
from torchbisect.runners.common.errors import BadInputError
from torchbisect.terminal.grid import DIRECTION_STYLES, OUTCOME_STYLES
from torchbisect.terminal.output import diff_lines, plain, print_json, print_parts

_LABEL_WIDTH = 9
_LONGEST_LINE = 1500


def require_one_format(*, as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise BadInputError("--json and --markdown exclude each other")


def print_bisection(bisection: Bisection, *, as_json: bool, markdown: bool, verbose: bool) -> None:
    if as_json:
        print_json(bisection.to_json())
    elif markdown:
        sys.stdout.write(render_markdown(bisection))
    else:
        print_parts(_render(bisection, verbose=verbose))


def _render(bisection: Bisection, *, verbose: bool) -> list[Text]:
    facts = summary.facts(bisection)
    if bisection.changes:
        report = (
            f"Print a report to paste into an issue: torchbisect show --markdown {bisection.id}"
        )
        facts.append(Fact("Next", [*_next_commands(bisection), report]))
    blocks = [[plain(summary.headline(bisection), "bold")], fact_lines(facts)]
    for number, change in enumerate(bisection.changes):
        if number:
            blocks += [[plain(summary.change_headline(bisection, change), "bold")]]
            blocks += [fact_lines(summary.change_facts(change))]
        blocks += _evidence(change)
    if verbose or not bisection.changes:
        blocks += _method(bisection)
    blocks.append([plain(f"To repeat it: {bisection.command}", "dim")])
    if bisection.changes and not verbose:
        blocks[-1].append(
            plain(f"To see each run: torchbisect show --verbose {bisection.id}", "dim")
        )
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def _next_commands(bisection: Bisection) -> list[str]:
    """They take the same flags, and need both versions."""
    arguments = bisection.command.removeprefix("torchbisect bisect ")
    steps = {"workaround": "Keep it working", "shrink": "Make the repro small"}
    has_both = bisection.request.good and bisection.request.bad and not bisection.changes[0].repro
    return [f"{why}: torchbisect {verb} {arguments}" for verb, why in steps.items() if has_both]


def fact_lines(facts: list[Fact]) -> list[Text]:
    width = max([_LABEL_WIDTH, *(len(fact.label) + 1 for fact in facts if fact.lines)])
    return [
        plain(f"  {'' if number else fact.label:{width}}", "bold") + plain(line)
        for fact in facts
        for number, line in enumerate(fact.lines)
    ]


def _evidence(change: FoundChange) -> list[list[Text]]:
    commits = []
    for suspect in change.suspects:
        marks = f" ({', '.join(suspect.marks)})" if suspect.marks else ""
        commits.append(plain(f"  {suspect.commit[:9]} ", "bold") + plain(suspect.title + marks))
    diffs = [
        line
        for each in change.lines
        for line in (plain(f"  {wording.place(each)}"), *diff_lines(each.diff.partition("\n")[2]))
    ]
    facts = wording.facts(change)
    facts += [f"All changes between them: {change.compare_url}"] if change.compare_url else []
    output = diff_lines(change.difference or "") if differences.is_cut(change.difference) else []
    sections = {
        "The lines of output that differ": output,
        wording.lines_title(change): diffs,
        **{wording.operator_title(each): _operator(each) for each in change.operators},
        wording.suspects_title(change): commits,
        wording.leads_title(change): [plain(f"  {wording.lead(each)}") for each in change.leads],
        "Details": [plain(f"  {fact}") for fact in facts],
    }
    return [[plain(title, "bold"), *lines] for title, lines in sections.items() if lines]


def _operator(operator: Operator) -> list[Text]:
    """A script may hold a packed tensor, whose line is cut here. `--json` has all of it."""
    script = [
        f"    {line[:_LONGEST_LINE]}{'... (see --json)' * (len(line) > _LONGEST_LINE)}"
        for line in operator.repro.splitlines()
    ]
    facts = [f"  {fact}" for fact in wording.operator_facts(operator)]
    return [plain(line) for line in (*facts, *[""] * bool(script), *script)]


def _method(bisection: Bisection) -> list[list[Text]]:
    title = plain(f"Releases tested, with {bisection.setting}", "bold")
    blocks = [[title, *map(_tested, bisection.tested)] if bisection.tested else []]
    for change in bisection.changes:
        style = f"bold {DIRECTION_STYLES[change.direction]}"
        lines = [plain(wording.ends(change.package or bisection.package, change), style)]
        for rung in change.rungs:
            lines.append(plain(f"  Rung {wording.rung_line(rung)}"))
            lines += [plain("  ") + _tested(each) for each in rung.tested]
        lines += [plain(f"  {text}") for text in filter(None, [wording.confidence(change)])]
        blocks.append(lines)
    return blocks


def _tested(each: Tested) -> Text:
    line = plain(f"  {each.version:10} ") + plain(f"{each.outcome:8}", OUTCOME_STYLES[each.outcome])
    line += plain(each.detail)
    line.rstrip()
    return line
