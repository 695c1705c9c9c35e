"""Blocks that belong together: the files of one program, or a save and a load."""

import re
from collections.abc import Sequence
from itertools import pairwise

from torchbisect.engine.inputs.reports.blocks import Block
from torchbisect.engine.inputs.reports.claims import marked, versions_in
from torchbisect.engine.inputs.reports.good_and_bad import Ends

_PATH = re.compile(r"""["']([\w./-]{3,100})["']""")
_SAVES, _LOADS = re.compile(r"(save|dump)\w*\("), re.compile(r"load\w*\(")


def files_of_program(blocks: Sequence[Block], commands: Sequence[Sequence[str]]) -> list[int]:
    """Return the numbers of the main file and of those that it imports, with the main one last.

    The list is empty unless a command starts a block, or one block imports another.
    """
    numbers = {_module(each): number for number, each in enumerate(blocks, 1) if each.name}
    imports = {
        number: [numbers[name] for name in _imported(block) if numbers.get(name, number) != number]
        for number, block in enumerate(blocks, 1)
    }
    words = {word.removeprefix("./") for command in commands[:1] for word in command}
    mains = [number for number, block in enumerate(blocks, 1) if block.name in words]
    needed = {each for others in imports.values() for each in others}
    mains = mains or [number for number in imports if imports[number] and number not in needed]
    if len(mains) != 1:
        return []
    ordered: list[int] = []

    def add(number: int, above: frozenset[int]) -> None:
        if number not in above and number not in ordered:
            for other in imports[number]:
                add(other, above | {number})
            ordered.append(number)

    add(mains[0], frozenset())
    return ordered


def _module(block: Block) -> str:
    return block.name.removesuffix(".py").replace("/", ".")


def _imported(block: Block) -> list[str]:
    return re.findall(r"(?m)^[ \t]*(?:from|import) ([\w.]+)", block.code)


def save_and_load(blocks: Sequence[Block]) -> tuple[int, int] | None:
    """Return the number of a block that only saves a file, and of a later one that loads it."""
    for number, (first, second) in enumerate(pairwise(blocks), 1):
        is_pair = _SAVES.search(first.code) and _LOADS.search(second.code)
        paths = set(_PATH.findall(first.code)) & set(_PATH.findall(second.code))
        stands_alone = all("import " in each.code for each in (first, second))
        if is_pair and paths and stands_alone and not _SAVES.search(second.code):
            return number, number + 1
    return None


def ends_of(saving: Block, loading: Block) -> Ends | None:
    """The release that saves is the good one, since it can read its own file."""
    good, bad = (versions_in(marked(each.lead, ())) for each in (saving, loading))
    return Ends(good[0], bad[0]) if good and bad and good[0] != bad[0] else None
