"""Differences of output, time and memory in words, for every form of report."""

from collections.abc import Mapping

from torchbisect.engine.bisect.headline import how_much
from torchbisect.engine.checks.check import Evidence
from torchbisect.engine.checks.output.comparison import HEADING, verb_of
from torchbisect.engine.checks.quantities import formatted
from torchbisect.engine.checks.ratios import CONFIDENCE
from torchbisect.engine.checks.symptoms import SYMPTOMS
from torchbisect.engine.matrix.grid import RowDifference

_BAR_WIDTH = 24
_BRIEF_LINES = 2  # of each side of a diff


def sentence(found: RowDifference) -> str:
    evidence, where = found.evidence, f"on {found.after} than on {found.before}"
    if evidence.check == "output":
        return f"{found.row} {verb_of(evidence.difference)} something else {where}"
    if symptom := SYMPTOMS.get(evidence.check):
        return f"{found.row} {symptom.differs} {where}"
    return f"{found.row} {how_much(evidence.check, evidence.ratio)} {where} ({size(evidence)})"


def size(evidence: Evidence) -> str:
    low, high = evidence.interval or (0, 0)
    ratio = f"ratio {evidence.ratio:.2f}, {CONFIDENCE:.0%} interval {low:.2f} to {high:.2f}"
    return f"{evidence.quantity}: {ratio}"


def brief(evidence: Evidence, before: str, after: str) -> list[str]:
    """Return a few lines that show the difference: the start of the diff, or two bars."""
    if evidence.quantity and evidence.values:
        pair = dict(zip((before, after), evidence.values, strict=True))
        return [*bars(evidence.quantity, pair), size(evidence)]
    first = (evidence.difference or "").split(f"\n{HEADING}")[0]
    rows, width = first.split("\n"), max(len(before), len(after))
    lines = [f"In {row.removeprefix(HEADING)}:" for row in rows[:1] if row.startswith(HEADING)]
    for sign, version in (("-", before), ("+", after)):
        own = [row[1:] for row in rows if row.startswith(sign)] or ["(nothing in this place)"]
        lines += [f"{version + ':':{width + 1}} {row}" for row in own[:_BRIEF_LINES]]
    return lines


def is_cut(difference: str | None) -> bool:
    """Whether `brief` leaves out a part of this diff."""
    signs = [row[:1] for row in (difference or "").split("\n")]
    return max(map(signs.count, "-+")) > _BRIEF_LINES or signs.count(HEADING[0]) > 1


def bars(quantity: str, values: Mapping[str, float]) -> list[str]:
    width, largest = max(map(len, values)), max(values.values())
    lines = []
    for name, value in values.items():
        bar = "█" * max(round(_BAR_WIDTH * value / largest), 1)
        lines.append(f"{name:{width}} {bar:{_BAR_WIDTH}} {formatted(quantity, value)}")
    return lines
