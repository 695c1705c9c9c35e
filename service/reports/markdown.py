"""A report to paste into an upstream issue. Other people's text stays text in it."""

import re
from collections.abc import Iterable

from runners.common.text import is_web_link
from runners.failures.noise import printable
from service.bisect import wording
from service.bisect.answer import Bisection, FoundChange, Suspect, Tested


def render_markdown(bisection: Bisection) -> str:
    blocks = [
        f"## {as_text(bisection.repro)}: {as_text(bisection.summary)}",
        *map(as_text, bisection.notes),
    ]
    for change in bisection.changes:
        blocks += _change(bisection.package, change)
    if bisection.pin:
        blocks.append(f"**Pin:** `{bisection.pin}`")
    if fixed := wording.newest(bisection):
        blocks.append(f"**Fixed yet?** {as_text(fixed)}")
    blocks += ["### Evidence", f"With {as_text(bisection.setting)}.", _table(bisection.tested)]
    for change in bisection.changes:
        for rung in change.rungs[1:]:
            blocks += [as_text(wording.rung_line(rung)), _table(rung.tested)]
    blocks += ["### Repro", _fenced(bisection.source, "python")]
    blocks += ["### To repeat the search", _fenced(bisection.command, "sh")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _change(package: str, change: FoundChange) -> list[str]:
    failing = change.after if change.after.outcome.is_failure else change.before
    blocks = [
        f"### {as_text(wording.headline(package, change))}",
        _fenced(failing.signature or "", ""),
    ]
    if change.commits:
        blocks += [
            f"**{wording.suspects_title(change)}**",
            "\n".join(map(_suspect, change.suspects)),
        ]
    if change.lines:
        blocks.append(f"**{as_text(wording.lines_title(change))}**")
    for lines in change.lines:
        blocks += [as_text(wording.place(lines)), _fenced(lines.diff, "diff")]
    if change.leads:
        leads = "\n".join(f"- {as_text(wording.lead(each))}" for each in change.leads)
        blocks += [f"**{as_text(wording.leads_title(change))}**", leads]
    items = [as_text(line) for line in wording.facts(change)]
    items += [_link("Compare", change.compare_url)] if change.compare_url else []
    return [*blocks, "\n".join(f"- {item}" for item in items)]


def _suspect(suspect: Suspect) -> str:
    marks = f" ({', '.join(suspect.marks)})" if suspect.marks else ""
    return f"- {_link(suspect.commit[:9], suspect.url)} {as_text(suspect.title + marks)}"


def _table(tested: Iterable[Tested]) -> str:
    rows = [
        f"| {as_text(each.named)} | {each.outcome} | {as_text(each.detail)} |" for each in tested
    ]
    return "\n".join(["| build | outcome | |", "| --- | --- | --- |", *rows]) if rows else ""


def _link(label: str, url: str | None) -> str:
    return f"[{label}]({url})" if is_web_link(url) and not {"(", ")"} & set(str(url)) else label


def as_text(text: str) -> str:
    """Also keeps an @name from calling anyone."""
    escaped = re.sub(
        r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(printable(text).split())
    )
    return escaped.replace("@", "@&#8203;")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
