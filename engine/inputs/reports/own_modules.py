"""Imports that no package provides: modules on the user's disk, and the files of a report."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from torchbisect.engine.inputs.reports.blocks import Report
from torchbisect.engine.inputs.reports.versions import versions_named
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.package_names import is_well_known

_MOST_LITERALS = 200


def find_local(tree: ast.Module, module: str, folder: Path) -> Path | None:
    """Look beside the script, and in each folder that it may put on `sys.path`."""
    folders = [folder]
    if changes_import_path(tree):
        above = [folder, *folder.resolve().parents[:2]]
        folders += [base / text for text in ["", *_literals(tree)] for base in above]
    inner = _names_taken_from(tree, module)
    for place in folders:
        package = place / module
        marks = [package / "__init__.py", *(package / f"{name}.py" for name in inner)]
        if _exists(place / f"{module}.py"):
            return place / f"{module}.py"
        if any(map(_exists, marks)):
            return package
    return None


def changes_import_path(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("sys"), "path") | ast.Attribute(attr="addsitedir"):
                return True
            case ast.ImportFrom("sys", names) if any(each.name == "path" for each in names):
                return True
    return False


def is_file_of_report(tree: ast.Module, module: str, report: Report) -> bool:
    """Whether the report names MODULE.py, or one of its blocks defines what is taken from it."""
    if report.is_script or is_well_known(module) or versions_named(report.text, [module]):
        return False
    name = re.escape(f"{module}.py")
    if re.search(rf"(?<![\w/.-])(\./)?{name}\b", report.text):
        return True
    frames = re.findall(rf'File "([^"\n]{{0,300}})/{name}"', report.text)
    if any("-packages" not in path and "/torch" not in path for path in frames):
        return True
    taken = _names_taken_from(tree, module)
    return bool(taken) and any(taken <= _defined_by(block.code) for block in report.blocks)


def without_imports_of(code: str, module: str) -> str | None:
    """Let code that was joined with the module's use those names as its own.

    Returns None if the module's code is not in it. No line moves.
    """
    tree, lines = parse(code), code.split("\n")
    taken = _names_taken_from(tree, module) - {"*"}
    if not taken <= _defined_by(code):
        return None
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(name, aliases, 0) if name == module:
                renamed = (f"{each.asname} = {each.name}" for each in aliases if each.asname)
                new = "; ".join(renamed) or "pass"
            case ast.Import(aliases) if module in [each.name for each in aliases]:
                new = "import " + ", ".join(
                    f"__main__ as {each.asname or module}"
                    if each.name == module
                    else ast.unparse(each)
                    for each in aliases
                )
            case _:
                continue
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before = lines[first].encode()[: node.col_offset].decode()
        after = lines[last].encode()[node.end_col_offset :].decode()
        line = "" if new == "pass" and not (before or after) else before + new + after
        lines[first : last + 1] = [line, *[""] * (last - first)]
    return "\n".join(lines)


def _names_taken_from(tree: ast.Module, module: str) -> set[str]:
    names, bound = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(str(name), imported, 0) if name == module:
                names |= {each.name for each in imported}
            case ast.ImportFrom(str(name), _, 0) | ast.alias(name) if name.startswith(f"{module}."):
                names.add(name.split(".")[1])
            case ast.Import(imported):
                bound |= {each.asname or module for each in imported if each.name == module}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), attribute) if owner in bound:
                names.add(attribute)
    return names


def _defined_by(code: str) -> set[str]:
    return set(re.findall(r"(?m)^(?:(?:async )?def |class |(?=\w+ ?[=:]))(\w+)", code))


def _literals(tree: ast.Module) -> list[str]:
    def texts() -> Iterator[str]:
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value

    printable = list(dict.fromkeys(filter(str.isprintable, texts())))[:_MOST_LITERALS]
    return list(map(os.path.expanduser, printable))


def _exists(path: Path) -> bool:
    with suppress(OSError):  # a literal may be too long for a path
        return path.is_file()
    return False
