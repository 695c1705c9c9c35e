"""Find the one block of a report that is plainly the repro."""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torchbisect.engine.inputs.reports.blocks import Block
from torchbisect.engine.inputs.reports.cannot_fail import only_defines
from torchbisect.engine.inputs.reports.repair import imports_for, readable
from torchbisect.engine.inputs.scripts.missing_calls import missing_calls
from torchbisect.engine.syntax.names import undefined_names
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.repro import imported_names

_WITHOUT_TORCH = {
    "jax",
    "matplotlib",
    "mpmath",
    "numpy",
    "pandas",
    "scipy",
    "tensorflow",
    *sys.stdlib_module_names,
}
_REPRO = re.compile(r"(?i)\b(repro|reproducer|reproduction|reproduces?|mwe|mre|minimal)\b")
_ASIDE = re.compile(
    r"(?i)work[- ]?around|for comparison|until then|meanwhile|(suggested|proposed|possible) fix"
    r"|generated code|output code|\bworks( fine| correctly| as expected)?\W*$"
)
_FAILS = re.compile(r"(?i)\b(fail\w*|crash\w*|errors?|raises?|not|but)\b|n't|\d\.\d")


@dataclass(frozen=True, eq=False)
class _Candidate:
    number: int
    block: Block
    tree: ast.Module | None  # None if it has a syntax error
    lacks: set[str]  # the names that it uses, and that no obvious import gives
    defines: set[str]

    @cached_property
    def statements(self) -> tuple[str, ...]:
        texts = (line.text.strip() for line in self.block.lines)
        return tuple(t for t in texts if t and not t.startswith("#") and "__version__" not in t)

    @cached_property
    def statement_set(self) -> frozenset[str]:
        return frozenset(self.statements)


def plain_repro(blocks: Sequence[Block]) -> tuple[int, str] | None:
    """Return the repro's number and the reason for it, or None if the user has to choose."""
    every = [_candidate(number, block) for number, block in enumerate(blocks, 1)]
    left, reasons = every, []
    for is_out, reason in (
        (_is_copy, "repeats its code"),
        (_lacks_torch, "does not use torch"),
        (_is_fragment, "cannot run alone"),
        (_is_aside, "is given as a workaround or a comparison"),
        (_is_not_the_named_repro, "is not the one that the report calls the repro"),
    ):
        out = [each for each in left if is_out(each, left) and not _is_linked(each, left)]
        reasons += [f"block {each.number} {reason}" for each in out]
        left = [each for each in left if each not in out]
        if len(left) == 1:
            is_whole = not left[0].lacks and not _lacks_torch(left[0], left)
            return (left[0].number, ", and ".join(reasons)) if is_whole else None
    return None


def possible_repros(blocks: Sequence[Block]) -> list[str]:
    """Return each choice for `--block` that gives a whole script, the likeliest first."""
    every = [_candidate(number, block) for number, block in enumerate(blocks, 1)]
    possible = []
    for one in sorted(every, key=lambda each: not _REPRO.search(each.block.lead)):
        if one.tree is None or _is_copy(one, every) or _is_aside(one, every):
            continue
        parts, lacks = [one], set(one.lacks)
        for earlier in reversed(every[: one.number - 1]):
            if lacks & earlier.defines:
                parts.insert(0, earlier)
                lacks = (lacks - earlier.defines) | earlier.lacks
        is_idle = only_defines(one.tree) and not missing_calls(one.tree).called
        if not (lacks or is_idle or all(_lacks_torch(each, every) for each in parts)):
            possible.append(",".join(str(each.number) for each in parts))
    return possible


def _candidate(number: int, block: Block) -> _Candidate:
    try:
        tree = parse(readable(block, "")[0])
    except BadInputError:
        return _Candidate(number, block, None, set(), set())
    undefined = undefined_names(tree)
    lacks = undefined.keys() - imports_for(undefined, tree).keys()
    defines = {getattr(node, "name", "") for node in tree.body}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defines.add(node.id)
        elif isinstance(node, ast.alias):
            defines.add(node.asname or node.name)
    return _Candidate(number, block, tree, lacks, defines)


def _is_linked(one: _Candidate, others: list[_Candidate]) -> bool:
    """Return whether the block and another may be two parts of one script."""
    if _is_copy(one, others):
        return False
    continues = any(one.lacks & other.defines for other in others)
    is_needed = any(other.lacks & one.defines for other in others)
    return is_needed or (continues and not _is_aside(one, others))


def _is_copy(one: _Candidate, others: list[_Candidate]) -> bool:
    """Return whether it is an earlier block again, or only quotes lines from another one."""
    return any(
        (one.statements == other.statements and other.number < one.number)
        or (bool(one.lacks) and one.statement_set < other.statement_set)
        for other in others
    )


def _lacks_torch(one: _Candidate, _: list[_Candidate]) -> bool:
    if one.tree is None or re.search(r"\b(torch|nn|F)\b", one.block.code):
        return False
    return imported_names(one.tree) <= _WITHOUT_TORCH


def _is_fragment(one: _Candidate, _: list[_Candidate]) -> bool:
    """A block with imports is meant as a script, even if it has a typo."""
    if re.search(r"(?m)^[ \t]*(import|from) \w", one.block.code):
        return False
    if one.tree is None or one.lacks:
        return True
    return only_defines(one.tree) and not missing_calls(one.tree).called


def _is_aside(one: _Candidate, _: list[_Candidate]) -> bool:
    lead = one.block.lead
    return bool(_ASIDE.search(lead)) and not _FAILS.search(lead) and not _REPRO.search(lead)


def _is_not_the_named_repro(one: _Candidate, others: list[_Candidate]) -> bool:
    named = [each for each in others if _REPRO.search(each.block.lead)]
    if len(named) != 1 or _FAILS.search(one.block.lead):
        return False
    return one is not named[0] and not re.search(r"(?i)\bnot\b|n't", named[0].block.lead)
