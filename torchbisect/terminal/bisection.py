"""A bisection's answer."""

import sys

from rich.console import RenderableType
from rich.text import Text

from runners.common.errors import BadInputError
from service.bisect import wording
from service.bisect.answer import Bisection, FoundChange, Tested
from service.reports.markdown import render_markdown
from torchbisect.terminal.grid import DIRECTION_STYLES, OUTCOME_STYLES
from torchbisect.terminal.output import plain, print_json, print_parts

_DIFF_STYLES = {"-": "red", "+": "green"}
_MOST_DIFF_ROWS = 60


def require_one_format(*, as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise BadInputError("--json and --markdown exclude each other")


def print_bisection(bisection: Bisection, *, as_json: bool, markdown: bool) -> None:
    if as_json:
        print_json(bisection.to_json())
    elif markdown:
        sys.stdout.write(render_markdown(bisection))
    else:
        print_parts(_render(bisection))


def _render(bisection: Bisection) -> list[RenderableType]:
    headline = bisection.summary or f"This bisection is {bisection.status}."
    parts: list[RenderableType] = [plain(f"{bisection.repro}: {headline}", "bold")]
    parts += [plain(note) for note in bisection.notes]
    for change in bisection.changes:
        parts += [Text(), *_change(bisection.package, change)]
    parts.append(Text())
    if bisection.pin:
        parts.append(plain("Pin: ") + plain(bisection.pin, "bold"))
    if fixed := wording.newest(bisection):
        parts.append(plain(f"Fixed yet? {fixed}"))
    parts += [
        plain(f"Releases tested, with {bisection.setting}:"),
        *map(_tested, bisection.tested),
        Text(),
    ]
    parts.append(plain(f"To repeat it: {bisection.command}", "dim"))
    return [*parts, plain(f"For an issue: torchbisect show --markdown {bisection.id}", "dim")]


def _change(package: str, change: FoundChange) -> list[Text]:
    lines = [plain(wording.headline(package, change), f"bold {DIRECTION_STYLES[change.direction]}")]
    lines += [_tested(change.before), _tested(change.after)]
    if change.commits:
        lines.append(plain(f"  {wording.suspects_title(change)}", "bold"))
    for suspect in change.suspects:
        marks = f" ({', '.join(suspect.marks)})" if suspect.marks else ""
        lines.append(plain(f"    {suspect.commit[:9]} ", "bold") + plain(suspect.title + marks))
    if change.lines:
        lines.append(plain(f"  {wording.lines_title(change)}", "bold"))
    for each in change.lines:
        lines += [plain(f"    {wording.place(each)}", "bold"), *_diff(each.diff)]
    lines += [plain(f"  {fact}") for fact in wording.facts(change)]
    if change.leads:
        lines.append(plain(f"  {wording.leads_title(change)}", "bold"))
        lines += [plain(f"    {wording.lead(each)}") for each in change.leads]
    if change.compare_url:
        lines.append(plain(f"  Compare: {change.compare_url}"))
    for rung in change.rungs:
        lines.append(plain(f"  Rung {wording.rung_line(rung)}", "dim"))
        lines += [plain("  ") + _tested(each) for each in rung.tested if rung.rung != "release"]
    return lines


def _diff(diff: str) -> list[Text]:
    rows = diff.split("\n")[1:]
    shown = [
        plain(f"    {row}", _DIFF_STYLES.get(row[:1], "dim")) for row in rows[:_MOST_DIFF_ROWS]
    ]
    if more := len(rows) - len(shown):
        shown.append(plain(f"    ... and {more} more, in --json and --markdown", "dim"))
    return shown


def _tested(each: Tested) -> Text:
    line = plain(f"  {each.version:10} ") + plain(f"{each.outcome:8}", OUTCOME_STYLES[each.outcome])
    line += plain(each.detail)
    line.rstrip()
    return line
