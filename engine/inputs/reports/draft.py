"""Draft a repro from a user's input, with notes on what was changed and guessed."""

import ast
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchbisect.engine.inputs.reports.blocks import Block, Report, read_report
from torchbisect.engine.inputs.reports.cannot_fail import only_defines, why_it_cannot_fail
from torchbisect.engine.inputs.reports.choice import plain_repro
from torchbisect.engine.inputs.reports.echo import with_values_printed
from torchbisect.engine.inputs.reports.good_and_bad import Ends, good_and_bad
from torchbisect.engine.inputs.reports.headers import Notes, Provenance, needed_modules, with_header
from torchbisect.engine.inputs.reports.own_modules import is_file_of_report, without_imports_of
from torchbisect.engine.inputs.reports.portable import hard_coded_lines, make_portable
from torchbisect.engine.inputs.reports.recipe import Recipe, read_recipe
from torchbisect.engine.inputs.reports.repair import NoScriptError, imports_for, readable
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.inputs.reports.several_blocks import (
    ends_of,
    files_of_program,
    save_and_load,
)
from torchbisect.engine.inputs.reports.starting import script_for_command, with_recipe
from torchbisect.engine.inputs.scripts.missing_calls import missing_calls
from torchbisect.engine.syntax.names import undefined_names
from torchbisect.engine.syntax.source import with_lines_on_top
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import DEPENDENCIES
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.repro.repro import imported_names, take_logins

_MOST_PLACES = 5  # in one message


class SeveralBlocksError(BadInputError):
    def __init__(self, origin: str, blocks: Sequence[Block]) -> None:
        self.listing = "\n".join(f"  {number}. {block}" for number, block in enumerate(blocks, 1))
        super().__init__(
            f"{origin} has {len(blocks)} pieces of code. Choose with --block N, or join some "
            f"with --block 1,2:\n{self.listing}",
            "block",
        )


@dataclass
class Draft(Notes):
    source: str = ""
    ends: Ends = field(default_factory=Ends)  # the releases that the report names
    skipped: list[str] = field(default_factory=list)  # its shell lines, each with the reason
    reported: Reported | None = None  # only `triage` reads this

    @property
    def notes(self) -> list[str]:
        said = {"changed": self.changes, "guessed": self.guesses, "warning": self.warnings}
        said["skipped"] = self.skipped
        return [f"{kind}: {text}" for kind, texts in said.items() for text in texts]


def draft_own_script(text: str, origin: str, folder: Path, about: Report | None = None) -> Draft:
    """Give the user's own script a header, and change none of its code.

    `about` is the report that it was written for, whose versions it gets.
    """
    report, draft, tree = (
        Report([], (about.text if about else text), is_script=True),
        Draft(),
        parse(text),
    )
    DEPENDENCIES.require(len(imported_names(tree) - sys.stdlib_module_names), origin)
    if only_defines(tree):
        draft.warnings.append(
            "It never calls what it defines, so it cannot fail. `torchbisect add` adds the calls."
        )
    draft.source = with_header(text, origin, report, Provenance(folder=folder), draft)
    draft.ends = good_and_bad(about or read_report(text, origin), needed_modules(tree, report))
    return draft


def draft_repro(
    text: str,
    origin: str,
    *,
    block: str | None = None,
    portable: bool = False,
    provenance: Provenance | None = None,
) -> Draft:
    provenance = provenance or Provenance()
    report = read_report(text, origin, provenance.title)
    return draft_report(report, origin, block=block, portable=portable, provenance=provenance)


def draft_report(
    report: Report, origin: str, *, block: str | None, portable: bool, provenance: Provenance
) -> Draft:
    draft, recipe, saving = Draft(), read_recipe(report), None
    pair = None if block else save_and_load(report.blocks)
    if pair:
        saving = _code_of(report, origin, str(pair[0]), Draft(), portable=portable)
        draft.guesses.append(f"Block {pair[0]} saves on the good release, and {pair[1]} loads.")
    if not report.blocks and (script := script_for_command(recipe)):
        code = script
    else:
        block = str(pair[1]) if pair else block or _blocks_to_take(report, origin, recipe, draft)
        code = _code_of(report, origin, block, draft, portable=portable)
    code = with_header(code, origin, report, provenance, draft, recipe.requirements)
    code = with_recipe(code, recipe, saving, draft)
    if recipe.clone:
        recipe.skip(f"git clone {recipe.clone}", "a script is run, and no clone")
    draft.source, draft.skipped = _without_logins(code, origin, draft), recipe.skipped
    draft.ends = good_and_bad(report, needed_modules(parse(code), report))
    if pair:
        draft.ends = ends_of(*(report.blocks[number - 1] for number in pair)) or draft.ends
    return draft


def _code_of(report: Report, origin: str, block: str, draft: Draft, *, portable: bool) -> str:
    chosen = _joined(report.blocks, block)
    if not report.is_script:
        ends = f"{chosen.place(1)} to {chosen.place(len(chosen.lines))}"
        draft.changes.append(f"Took the code from {ends}.")
    code, repairs = readable(chosen, origin)
    draft.changes += repairs
    if not parse(code).body:
        raise NoScriptError(f"{origin} contains no code", "has no code")
    DEPENDENCIES.require(len(imported_names(parse(code)) - sys.stdlib_module_names), origin)
    if len(block.replace(",", " ").split()) > 1:
        code = _as_one_file(code, report, draft)
    code = _showing_its_result(code, chosen, draft)
    tree = parse(code)
    draft.warnings += why_it_cannot_fail(tree, chosen.place)
    if portable:
        code = _on_any_device(code, chosen, draft)
    elif lines := hard_coded_lines(code):
        draft.warnings.append(
            f"It uses CUDA at {_places(chosen, lines)}, so it is skipped without a GPU. "
            "--portable rewrites that."
        )
    return _with_missing_imports(code, tree, chosen, draft).strip("\n") + "\n"


def _with_missing_imports(code: str, tree: ast.Module, block: Block, draft: Draft) -> str:
    """`tree` has the block's line numbers, which `code` may have lost."""
    imports, undefined = [], undefined_names(tree)
    obvious, echoes = imports_for(undefined, tree), "sys.displayhook(" in code
    for name, line in sorted(undefined.items()):
        if statement := obvious.get(name):
            imports.append(statement)
            draft.changes.append(f"Added `{statement}`.")
        elif not (name == "_" and echoes):  # the hook sets it
            draft.warnings.append(f"`{name}` at {block.place(line)} is never defined.")
    return with_lines_on_top(code, imports) if imports else code


def _without_logins(code: str, origin: str, draft: Draft) -> str:
    code, logins = take_logins(code, parse_header(code, origin))
    if logins:
        draft.changes.append("Took the logins out of its header's URLs. Put them in ~/.netrc.")
    return code


def _as_one_file(code: str, report: Report, draft: Draft) -> str:
    """Where the report's files were joined, none needs to import another."""
    for module in sorted(needed_modules(tree := parse(code), report)):
        joined = is_file_of_report(tree, module, report) and without_imports_of(code, module)
        if joined and joined != code:
            code = joined
            draft.changes.append(f"Took out the import of {module}, whose code is now above it.")
    return code


def _blocks_to_take(report: Report, origin: str, recipe: Recipe, draft: Draft) -> str:
    blocks = report.blocks
    if not blocks:
        message = f"{origin} contains no text that looks like Python code"
        raise NoScriptError(message, "has no code to run")
    if len(blocks) == 1:
        return "1"
    if files := ",".join(map(str, files_of_program(blocks, recipe.commands))):
        draft.guesses.append(f"The report's program is in block {files}. --block N takes another.")
        return files
    if not (plain := plain_repro(blocks)):
        raise SeveralBlocksError(origin, blocks)
    draft.guesses.append(
        f"Block {plain[0]} of {len(blocks)} is the repro, since {plain[1]}. "
        "--block N takes another."
    )
    return str(plain[0])


def _joined(blocks: Sequence[Block], wanted: str) -> Block:
    by_number = {str(number): block for number, block in enumerate(blocks, 1)}
    numbers = wanted.replace(",", " ").split()
    if not numbers or not by_number.keys() >= set(numbers):
        raise BadInputError(f"--block takes 1 to {len(blocks)} here, not {wanted!r}", "block")
    if len(numbers) == 1:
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
    listed = "; ".join(places[:_MOST_PLACES])
    more = len(places) - _MOST_PLACES
    return f"{listed} and {more} more" if more > 0 else listed
