"""A bisection's answer."""

from rich.console import RenderableType
from rich.text import Text

from service.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.terminal.grid import DIRECTION_STYLES, OUTCOME_STYLES
from torchbisect.terminal.output import plain


def render_bisection(bisection: Bisection) -> list[RenderableType]:
    headline = bisection.summary or f"This bisection is {bisection.status}."
    parts: list[RenderableType] = [plain(f"{bisection.repro}: {headline}", "bold")]
    parts += [plain(note) for note in bisection.notes]
    for change in bisection.changes:
        parts += [Text(), *_change(bisection.package, change)]
    if bisection.pin:
        parts += [Text(), plain("Pin: ") + plain(bisection.pin, "bold")]
    parts += [Text(), plain("Tested", "bold"), *map(_tested, bisection.tested)]
    return [*parts, plain(f"To see this again: torchbisect show {bisection.id}", "dim")]


def _change(package: str, change: FoundChange) -> list[Text]:
    before, after = (_named(end) for end in (change.before, change.after))
    title = plain(change.direction.capitalize(), f"bold {DIRECTION_STYLES[change.direction]}")
    other = " (another bug than the one asked about)" if change.other_bug else ""
    lines = [title + plain(f": {package} {before} to {after}{other}", "bold")]
    lines += [_tested(change.before), _tested(change.after)]
    lines += [plain(f"  {note}") for note in change.notes]
    if change.last_pass and change.direction == "changed":
        lines.append(plain(f"  Last pass: {change.last_pass}"))
    if change.compare_url:
        lines.append(plain(f"  Compare: {change.compare_url}"))
    skipped: dict[str | None, list[str]] = {}
    for rung in change.rungs:
        if rung.status == "skipped":
            skipped.setdefault(rung.reason, []).append(rung.rung)
    return lines + [
        plain(f"  Skipped {', '.join(r)}: {reason}", "dim") for reason, r in skipped.items()
    ]


def _named(end: Tested) -> str:
    return f"{end.version} ({end.commit[:8]})" if end.commit else end.version


def _tested(each: Tested) -> Text:
    outcome = "flaky" if each.flaky else each.outcome
    detail = "compiled no graph" if each.compiled_nothing else each.signature or ""
    line = plain(f"  {each.version:8} ") + plain(f"{outcome:8}", OUTCOME_STYLES[each.outcome])
    line += plain("" if detail == outcome else detail)
    line.rstrip()
    return line
