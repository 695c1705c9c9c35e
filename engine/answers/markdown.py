"""A report to paste into an upstream issue. Other people's text stays text in it."""

import re
from collections.abc import Iterable

from torchbisect.engine.answers import summary
from torchbisect.engine.answers.document import Fact
from torchbisect.engine.bisect import wording
from torchbisect.engine.bisect.answer import Bisection, FoundChange, Suspect, Tested
from torchbisect.runners.common.text import is_web_link
from torchbisect.runners.failures.noise import printable

# GitHub turns each of these into a link, and adds a mention to that issue's own page.
_REFERENCES = re.compile(
    r"(?i)((?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d+|\bGH-\d+"
    r"|https?://[\w./-]{1,200}/(?:issues|pull)/\d+)+)"
)


def render_markdown(bisection: Bisection) -> str:
    blocks = [f"## {as_text(summary.headline(bisection))}", fact_list(summary.facts(bisection))]
    for number, change in enumerate(bisection.changes):
        if number:
            blocks.append(f"### {as_text(summary.change_headline(bisection, change))}")
            blocks.append(fact_list(summary.change_facts(change)))
        blocks += evidence(change)
    blocks += ["### Repro", fenced(bisection.source, "python")]
    blocks += ["### How it was found", f"With {as_text(bisection.setting)}."]
    blocks.append(table(bisection.tested))
    for change in bisection.changes:
        blocks.append(f"**{as_text(wording.ends(change.package or bisection.package, change))}**")
        for rung in change.rungs[1:]:
            blocks += [as_text(f"Rung {wording.rung_line(rung)}"), table(rung.tested)]
        blocks.append(as_text(wording.confidence(change) or ""))
    blocks += ["### To repeat the search", fenced(bisection.command, "sh")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def fact_list(facts: Iterable[Fact]) -> str:
    """A backslash at the end of a line is a line break."""
    return "\n".join(
        f"- **{fact.label}{':' * (not fact.label.endswith('?'))}** "
        + "\\\n  ".join(_line(fact, line) for line in fact.lines)
        for fact in facts
    )


def _line(fact: Fact, line: str) -> str:
    if line in fact.links:
        return _link(_escaped(line), line)
    return _code(line) if fact.is_code else as_text(line)


def evidence(change: FoundChange) -> list[str]:
    blocks = []
    if change.difference:
        blocks += ["**The lines of output that differ**", fenced(change.difference, "diff")]
    if change.commits:
        blocks += [
            f"**{wording.suspects_title(change)}**",
            "\n".join(map(_suspect, change.suspects)),
        ]
    if change.lines:
        blocks.append(f"**{as_text(wording.lines_title(change))}**")
    for lines in change.lines:
        blocks += [as_text(wording.place(lines)), fenced(lines.diff, "diff")]
    for operator in change.operators:
        blocks.append(f"**{as_text(wording.operator_title(operator))}**")
        blocks.append("\n".join(f"- {as_text(each)}" for each in wording.operator_facts(operator)))
        blocks += [fenced(operator.repro, "python")] * bool(operator.repro)
    if change.leads:
        leads = "\n".join(f"- {as_text(wording.lead(each))}" for each in change.leads)
        blocks += [f"**{as_text(wording.leads_title(change))}**", leads]
    items = [as_text(line) for line in wording.facts(change)]
    items += (
        [_link("All changes between the two builds", change.compare_url)]
        if change.compare_url
        else []
    )
    return [*blocks, "\n".join(f"- {item}" for item in items)]


def _suspect(suspect: Suspect) -> str:
    marks = f" ({', '.join(suspect.marks)})" if suspect.marks else ""
    return f"- {_link(suspect.commit[:9], suspect.url)} {as_text(suspect.title + marks)}"


def table(tested: Iterable[Tested]) -> str:
    rows = [
        f"| {as_text(each.named)} | {each.outcome} | {as_text(each.detail)} |" for each in tested
    ]
    return "\n".join(["| build | outcome | |", "| --- | --- | --- |", *rows]) if rows else ""


def _link(label: str, url: str | None) -> str:
    return f"[{label}]({url})" if is_web_link(url) and not {"(", ")"} & set(str(url)) else label


def as_text(text: str) -> str:
    """Escape text for Markdown. An @name in it notifies nobody, and a #number links no issue."""
    parts = _REFERENCES.split(" ".join(printable(text).split()))
    return "".join(_code(part) if place % 2 else _escaped(part) for place, part in enumerate(parts))


def _escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("@", "@&#8203;")


def _code(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * ("`" in text)
    return f"{ticks}{padding}{' '.join(printable(text).split())}{padding}{ticks}"


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
