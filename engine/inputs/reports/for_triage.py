"""Draft a report for `triage`, which goes on where `add` would ask or refuse."""

import ast
import shlex
from contextlib import suppress

from torchbisect.engine.inputs.reports.blocks import Report, read_report
from torchbisect.engine.inputs.reports.choice import possible_repros
from torchbisect.engine.inputs.reports.draft import Draft, SeveralBlocksError, draft_report
from torchbisect.engine.inputs.reports.good_and_bad import good_and_bad
from torchbisect.engine.inputs.reports.headers import Provenance, with_entries
from torchbisect.engine.inputs.reports.recipe import read_recipe
from torchbisect.engine.inputs.reports.repair import ONLY_FRAGMENTS, NoScriptError
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.syntax.names import Definition, undefined_names
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.header import parse_header
from torchbisect.runners.results.classify import DOES_NOT_APPLY

NO_SCRIPT = f'"""The report has nothing to run."""\n\nraise SystemExit({DOES_NOT_APPLY})\n'
_MOST_OTHER_SCRIPTS = 3
_NO_CLONE = "a clone needs a command, and is never made by a service"


def draft_for_triage(
    text: str, origin: str, *, block: str | None, portable: bool, provenance: Provenance
) -> Draft:
    """The draft has `reported`. If that `lacks` a script, its source is a stand-in."""
    if not text.strip():
        raise BadInputError(f"{origin} is empty")
    report = read_report(text, origin, provenance.title)

    def drafted(block: str | None) -> Draft:
        return draft_report(report, origin, block=block, portable=portable, provenance=provenance)

    possible = [] if block or len(report.blocks) < 2 else possible_repros(report.blocks)
    try:
        draft = drafted(block)
    except NoScriptError as error:
        if block:
            raise
        return without_script(report, f"The report {error.what}.")
    except SeveralBlocksError:
        if not possible:
            return without_script(report, f"The report {ONLY_FRAGMENTS}.")
        if len(possible) > 1 and not Reported.of(report, good_and_bad(report, ())).symptom.is_shown:
            raise  # no run could tell which is meant
        draft = drafted(possible[0])
        draft.guesses.append(f"Block {possible[0]} is tried first. --block N takes another.")
    reported = Reported.of(report, draft.ends)
    names = _lacking_names(draft.source)
    if names and not reported.symptom.text.startswith("NameError"):
        why = f"The report's code is a fragment, which never defines {', '.join(names)}."
        return without_script(report, why)
    others = _without_variables(draft.source)
    for each in possible[: _MOST_OTHER_SCRIPTS + 1]:
        with suppress(BadInputError):
            others.append(drafted(each).source)
    others = [each for each in others if each != draft.source]
    draft.reported = reported.model_copy(update={"skipped": draft.skipped, "other_scripts": others})
    return draft


def without_script(report: Report, why: str, why_no_clone: str = _NO_CLONE) -> Draft:
    recipe = read_recipe(report)
    if recipe.clone:
        recipe.skip(f"git clone {recipe.clone}", why_no_clone)
    for words in [] if recipe.clone else recipe.commands:
        recipe.skip(shlex.join(words), "the report lacks what it starts")
    draft = Draft(source=NO_SCRIPT, ends=good_and_bad(report, ()))
    more = {"lacks": why, "skipped": recipe.skipped}
    draft.reported = Reported.of(report, draft.ends).model_copy(update=more)
    return draft


def _lacking_names(source: str) -> list[str]:
    """Return the undefined names, if the top level uses one. A function may never be called."""
    tree = parse(source)
    names = undefined_names(tree)
    names.pop("_", None)
    top = (each for each in tree.body if not isinstance(each, Definition | ast.Try | ast.If))
    used = {node.id for each in top for node in ast.walk(each) if isinstance(node, ast.Name)}
    return sorted(names, key=names.__getitem__) if used & names.keys() else []


def _without_variables(source: str) -> list[str]:
    """The report may have set one to avoid the bug."""
    return [with_entries(source, env={})] if parse_header(source, "").options.env else []
