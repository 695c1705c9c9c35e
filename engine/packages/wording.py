"""What the answer says about the packages that were blamed."""

from collections.abc import Collection, Sequence

from torchbisect.engine.bisect.answer import MovedPackage
from torchbisect.engine.packages.blame import Moves
from torchbisect.engine.packages.ends import EnvironmentEnds, some_names
from torchbisect.runners.common.words import counted


def moves_of(group: Sequence[str], ends: EnvironmentEnds) -> list[MovedPackage]:
    moves = []
    for name in group:
        before, after = (str(end[name]) if name in end else None for end in (ends.good, ends.bad))
        others = [each for each in group if each != name]
        moves.append(MovedPackage(name=name, before=before, after=after, tied_to=others))
    return moves


def conclusion(
    groups: Sequence[Sequence[MovedPackage]], needed: Collection[str], ends: EnvironmentEnds
) -> str:
    """`needed` are the packages that had moved in both of the runs that were compared."""
    names = " and ".join(map(_named, groups))
    if len(groups) > 1:
        names += " together"
    elif len(groups[0]) == 1 and not needed:
        names += " alone"
    text = f"{_differ(ends)}. Moving {names} makes the difference."
    if needed:
        text += f" These had to move first, which made none: {some_names(needed)}."
    return text


def stopped_conclusion(left: Moves, ends: EnvironmentEnds) -> str:
    among = ", ".join(sorted(left))
    return f"{_differ(ends)}. The budget ended with the cause among these: {among}."


def alike_conclusion(seen: str, ends: EnvironmentEnds) -> str:
    text = f"{_differ(ends)}, but it acts alike in both: {seen}"
    if ends.untested:
        text = f"{text.removesuffix('.')}. These were not compared: {some_names(ends.untested)}."
    return text


def _named(group: Sequence[MovedPackage]) -> str:
    names = [each.name for each in group]
    return names[0] if len(names) == 1 else f"the group of {', '.join(names[:-1])} and {names[-1]}"


def _differ(ends: EnvironmentEnds) -> str:
    return f"The two environments differ in {counted(len(ends.moved), 'version')}"
