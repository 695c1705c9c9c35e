"""Put a report's variables, its command and its files into a draft."""

import shlex
from collections.abc import Mapping

from torchbisect.engine.inputs.reports.headers import Notes, with_entries
from torchbisect.engine.inputs.reports.recipe import Recipe
from torchbisect.engine.syntax.source import with_lines_on_top
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.header import parse_header

_ONLY_A_COMMAND = '"""The repro is the command in the header."""\n'


def script_for_command(recipe: Recipe) -> str | None:
    """Return the script of a report whose only code is a command, if that needs no other file."""
    match [] if recipe.clone else recipe.commands[:1]:
        case [["python", "-c", code]]:
            try:
                return f"{code.strip()}\n" if parse(code.strip()).body else None
            except SyntaxError:
                return None
        case [words] if recipe.requirements and not _names_a_script(words):
            return None if words[0] == "pytest" else _ONLY_A_COMMAND
    return None


def with_recipe(code: str, recipe: Recipe, saving: str | None, notes: Notes) -> str:
    """`saving` is the code that writes what the repro loads. A header's own entries are kept."""
    own, entries = parse_header(code, "the report").options, dict[str, object]()
    command = _command(recipe, is_script=not code.endswith(_ONLY_A_COMMAND))
    if command and not own.command:
        entries["command"] = command
        notes.changes.append(f"It is started with `{shlex.join(command)}`, as in the report.")
    if recipe.variables:
        entries["env"] = recipe.variables | own.env
        notes.changes.append(f"Set {', '.join(recipe.variables)}, as in the report.")
    data = {name: text for name, text in recipe.data.items() if name in f"{code}{saving}{command}"}
    if data:
        notes.changes.append(f"It writes {', '.join(data)}, which the report shows.")
    if (saving or (code.endswith(_ONLY_A_COMMAND) and data)) and not own.prepare:
        entries["prepare"] = ["python", "-c", "\n".join([*_writing(data), saving or ""])]
    elif data:
        code = with_lines_on_top(code, _writing(data))
    return with_entries(code, (), **entries) if entries else code


def _command(recipe: Recipe, *, is_script: bool) -> list[str] | None:
    """Return None where `python SCRIPT` does the same."""
    if not is_script:
        return recipe.commands[0]
    starts = [words for words in recipe.commands if _names_a_script(words)]
    if not starts or starts[-1][0] == "pytest":  # the draft calls its tests itself
        return None
    words = starts[0] if len({_script_of(each) for each in starts}) == 1 else starts[-1]
    script = _script_of(words)
    words = [script.rpartition("/")[2] if word == script else word for word in words]
    return None if words[0] == "python" and len(words) == 2 else words


def _names_a_script(words: list[str]) -> bool:
    return bool(_script_of(words))


def _script_of(words: list[str]) -> str:
    return next((word for word in words if word.partition("::")[0].endswith(".py")), "")


def _writing(data: Mapping[str, str]) -> list[str]:
    lines = ["import pathlib"] if data else []
    for name, text in data.items():
        if "/" in name:
            lines.append(f"pathlib.Path({name!r}).parent.mkdir(parents=True, exist_ok=True)")
        lines.append(f"pathlib.Path({name!r}).write_text({text!r})")
    return lines
