"""Draft a repro from a user's input, with notes on what was changed and guessed."""

import ast
import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import tomlkit
from packaging.requirements import Requirement

from runners.common.errors import BadInputError
from runners.common.limits import DEPENDENCIES
from runners.common.text import parse
from runners.intake.blocks import Block, Report, read_report
from runners.intake.calls import missing_calls
from runners.intake.cannot_fail import only_defines, why_it_cannot_fail
from runners.intake.choice import plain_repro
from runners.intake.echo import with_values_printed
from runners.intake.good_and_bad import Ends, good_and_bad
from runners.intake.portable import hard_coded_lines, make_portable
from runners.intake.repair import imports_for, readable, undefined_names, with_lines_on_top
from runners.intake.versions import is_published, versions_named
from runners.repro.header import find_block, parse_header
from runners.repro.package_names import WITH_TORCH, distribution_of
from runners.repro.repro import imported_names

_FOLLOW_TORCH = ("torchvision", "torchaudio", "triton")


class SeveralBlocksError(BadInputError):
    def __init__(self, origin: str, blocks: Sequence[Block]) -> None:
        self.listing = "\n".join(f"  {number}. {block}" for number, block in enumerate(blocks, 1))
        super().__init__(
            f"{origin} has {len(blocks)} pieces of code. Choose with --block N, or join some "
            f"with --block 1,2:\n{self.listing}",
            "block",
        )


@dataclass
class Draft:
    source: str = ""
    changes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ends: Ends = field(default_factory=Ends)  # the releases that the report names


def draft_repro(
    text: str,
    origin: str,
    *,
    block: str | None = None,
    portable: bool = False,
    issue: str | None = None,
    beside: Collection[str] = (),
) -> Draft:
    """Draft a repro. `beside` lists the names in the input's folder, which the code may import."""
    report, draft = read_report(text, origin), Draft()
    chosen = _choose(report, origin, block, draft)
    if not report.is_script:
        ends = f"{chosen.place(1)} to {chosen.place(len(chosen.lines))}"
        draft.changes.append(f"Took the code from {ends}.")
    code, repairs = readable(chosen, origin)
    draft.changes += repairs
    if not parse(code).body:
        raise BadInputError(f"{origin} contains no code")
    DEPENDENCIES.require(len(imported_names(parse(code)) - sys.stdlib_module_names), origin)
    code = _showing_its_result(code, chosen, draft)
    tree = parse(code)
    draft.warnings += why_it_cannot_fail(tree, chosen.place)
    code = _on_any_device(code, chosen, draft) if portable else code
    if not portable and (lines := hard_coded_lines(code)):
        draft.warnings.append(
            f"It uses CUDA at {_places(chosen, lines)}, so it is skipped without a GPU. "
            "--portable rewrites that."
        )
    imports, undefined = [], undefined_names(tree)
    obvious, echoes = imports_for(undefined, tree), "sys.displayhook(" in code
    for name, line in sorted(undefined.items()):
        if statement := obvious.get(name):
            imports.append(statement)
            draft.changes.append(f"Added `{statement}`.")
        elif not (name == "_" and echoes):  # the hook sets it
            draft.warnings.append(f"`{name}` at {chosen.place(line)} is never defined.")
    code = with_lines_on_top(code, imports) if imports else code
    draft.source = _with_header(code.strip("\n") + "\n", origin, report, draft, issue, beside)
    draft.ends = good_and_bad(report, _needed(parse(code), report))
    return draft


def _choose(report: Report, origin: str, wanted: str | None, draft: Draft) -> Block:
    blocks = report.blocks
    if not blocks:
        raise BadInputError(f"{origin} contains no text that looks like Python code")
    if wanted is None and blocks[1:]:
        if not (plain := plain_repro(blocks)):
            raise SeveralBlocksError(origin, blocks)
        wanted = str(plain[0])
        draft.guesses.append(
            f"Block {wanted} of {len(blocks)} is the repro, since {plain[1]}. "
            "--block N takes another."
        )
    by_number = {str(number): block for number, block in enumerate(blocks, 1)}
    numbers = (wanted or "1").replace(",", " ").split()
    if not numbers or not by_number.keys() >= set(numbers):
        raise BadInputError(f"--block takes 1 to {len(blocks)} here, not {wanted!r}", "block")
    if not numbers[1:]:
        return by_number[numbers[0]]
    pairs = (
        zip(block.lines, textwrap.dedent(block.code).split("\n"), strict=False)
        for block in map(by_number.__getitem__, numbers)
    )
    return Block([line._replace(text=text) for each in pairs for line, text in each])


def _showing_its_result(code: str, block: Block, draft: Draft) -> str:
    """Print what a prompt showed, and call what the code only defines."""
    code, printing = with_values_printed(code, block)
    if printing:
        draft.changes.append(f"Printed the value at {_places(block, printing)}, as a prompt does.")
    tree = parse(code)
    calls = missing_calls(tree)
    draft.warnings += calls.warnings
    if calls.called:
        draft.changes.append(
            f"Added code that runs {', '.join(calls.called)}, which nothing called."
        )
    elif only_defines(tree) and not calls.warnings:
        draft.warnings.append("It never calls what it defines, so it cannot fail. Add the call.")
    return calls.appended_to(code)


def _on_any_device(code: str, block: Block, draft: Draft) -> str:
    names_cpu = re.search(r"""(?<!else )["']cpu["']|\.cpu\(""", code)
    made = make_portable(code)
    if made.changed and names_cpu:
        draft.warnings.append("If it compares CUDA with the CPU, it cannot fail on the CPU alone.")
    if made.changed:
        places = _places(block, made.changed)
        draft.changes.append(f"Replaced CUDA with the chosen device at {places}.")
    if made.reads_memory:
        draft.changes.append(
            "On the CPU, its memory counters give the memory of the whole process, which includes "
            "torch itself and varies a little between runs."
        )
    if made.has_events:
        draft.changes.append("On the CPU, its timing events give wall time.")
    if made.left:
        draft.warnings.append(f"It may still need CUDA at {_places(block, made.left)}.")
    return made.code


def _places(block: Block, numbers: Iterable[int]) -> str:
    places = list(map(block.place, numbers))
    return "; ".join(places[:5]) + f" and {len(places) - 5} more" * bool(places[5:])


def _with_header(
    code: str, origin: str, report: Report, draft: Draft, issue: str | None, beside: Collection[str]
) -> str:
    """Add a header to the code. An existing header keeps all its entries."""
    header, lines = parse_header(code, origin), code.split("\n")
    top = int(code.startswith("#!"))
    start, end, toml = find_block(code) or (top, top, "")
    document = tomlkit.parse(toml.lstrip("\n"))
    dependencies = document.setdefault("dependencies", [])
    declared = {Requirement(text).name for text in header.dependencies}
    brought = {name.partition("/")[0].removesuffix(".py") for name in header.options.files}
    options: dict[str, object] = {"issue": issue} if issue and not header.options.issue else {}
    files = list(header.options.files)
    for module in sorted(_needed(parse(code), report) - brought):
        if own := next((name for name in (f"{module}.py", module) if name in beside), None):
            options["files"] = files = [*files, own]
            draft.guesses.append(f"{module} is {own} beside it, so the repro includes that.")
        elif distribution_of(module) not in declared:
            dependencies.append(_requirement(module, report, draft))
    if options:
        tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
        tool.setdefault("torchbisect", tomlkit.table()).update(options)
    body = [f"# {line}" for line in tomlkit.dumps(document).split("\n") if line]
    return "\n".join([*lines[:start], "# /// script", *body, "# ///", *lines[end:]])


def _needed(tree: ast.Module, report: Report) -> set[str]:
    """Return the imports to declare. Optional ones count only if the report had them installed."""
    tries = (n for n in ast.walk(tree) if isinstance(n, ast.Try))
    guarded = [n for n in tries if any("Import" in ast.dump(h.type or h) for h in n.handlers)]
    optional = {name for node in guarded for name in imported_names(node)}
    absent = {name for name in optional if not versions_named(report.text, [name])}
    return imported_names(tree) - absent - {*WITH_TORCH, *sys.stdlib_module_names}


def _requirement(module: str, report: Report, draft: Draft) -> str:
    name = distribution_of(module)
    if not (name.isascii() and name[0].isalnum() and name[-1].isalnum()):
        raise BadInputError(f"it imports {module}, which is not a valid package name")
    named = versions_named(report.text, {name, module})
    if name in _FOLLOW_TORCH:
        how = "in the version that fits each torch"
    elif len(named) == 1 and is_published(named[0]):
        name, how = f"{name}=={named[0].public}", "as in the report"
    elif named:
        how = f"with no pin, since the report has {' and '.join(map(str, named))}"
    else:
        how = "with no pin, since no version is named"
    draft.guesses.append(f"{module} comes from {name}, {how}.")
    return name
