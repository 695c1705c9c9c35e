"""Write a draft's header: its dependencies, its files, and where a stranger's code came from."""

import ast
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchbisect.engine.inputs.reports.blocks import Report
from torchbisect.engine.inputs.reports.own_modules import (
    changes_import_path,
    find_local,
    is_file_of_report,
)
from torchbisect.engine.inputs.reports.versions import is_published, versions_named
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.header import Header, find_block, parse_header
from torchbisect.runners.repro.package_names import WITH_TORCH, distribution_of, is_well_known
from torchbisect.runners.repro.repro import imported_names

FOLLOW_TORCH = ("torchvision", "torchaudio", "triton")


@dataclass(frozen=True)
class Provenance:
    issue: str | None = None
    folder: Path | None = None  # the one that holds the input, whose modules the code may import
    stranger: str | None = None  # where it came from, unless it is the user's own
    title: str = ""  # of the issue, whose text lacks it


@dataclass
class Notes:
    changes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def with_header(
    code: str,
    origin: str,
    report: Report,
    provenance: Provenance,
    notes: Notes,
    installs: Sequence[str] = (),
) -> str:
    """Add a header to the code. The user's own header keeps all its entries.

    `installs` are the requirements of the report's own `pip install`.
    """
    header, tree, document = parse_header(code, origin), parse(code), _document_of(code)
    dependencies = document.setdefault("dependencies", [])
    options: dict[str, object] = {}
    if provenance.issue and not header.options.issue:
        options["issue"] = provenance.issue
    files = list(header.options.files)
    if provenance.stranger:
        _drop_strangers_choices(document, header, notes)
        files = []
        if header.options.origin is None:
            options["origin"] = tomlkit.item(provenance.stranger).comment("a stranger's code")
    is_strangers = bool(provenance.stranger) or header.options.origin is not None
    declared = {Requirement(text).name for text in header.dependencies}
    installs = [text for text in installs if Requirement(text).name not in declared]
    dependencies.extend(_with_dumped_version(text, report, notes) for text in installs)
    declared |= {Requirement(text).name for text in installs}
    brought = {Path(name).parts[0].removesuffix(".py") for name in files if Path(name).parts}
    for module in sorted(needed_modules(tree, report) - brought):
        local = provenance.folder and find_local(tree, module, provenance.folder)
        if provenance.folder and local and not is_strangers:
            if name := _name_to_list(module, local, provenance.folder, files, notes):
                options["files"] = files = [*files, name]
        elif distribution_of(module) not in declared and not _may_come_from(module, installs):
            if why := _why_no_package(tree, module, report, local):
                notes.warnings.append(f"It imports {module}, {why}")
            else:
                dependencies.append(_requirement(module, report, notes))
    return _with_document(code, document, options)


def with_entries(code: str, dependencies: Sequence[str] = (), **options: object) -> str:
    """Add or replace dependencies and options in a script's header."""
    document = _document_of(code)
    if dependencies:
        document["dependencies"] = merged(document.get("dependencies", []), dependencies)
    return _with_document(code, document, options)


def merged(requirements: Sequence[str], more: Sequence[str]) -> list[str]:
    """A requirement of `more` takes the place of one on the same package, and keeps its extras."""
    by_name = {canonicalize_name(each.name): each for each in map(Requirement, requirements)}
    for each in map(Requirement, more):
        each.extras |= by_name.get(canonicalize_name(each.name), each).extras
        by_name[canonicalize_name(each.name)] = each
    return list(map(str, by_name.values()))


def _document_of(code: str) -> tomlkit.TOMLDocument:
    block = find_block(code)
    return tomlkit.parse(block[2].lstrip("\n") if block else "")


def _with_document(code: str, document: tomlkit.TOMLDocument, options: Mapping[str, object]) -> str:
    lines, top = code.split("\n"), 1 if code.startswith("#!") else 0
    start, end, _ = find_block(code) or (top, top, "")
    if options:
        tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
        tool.setdefault("torchbisect", tomlkit.table()).update(options)
    body = [f"# {line}" for line in tomlkit.dumps(document).split("\n") if line]
    return "\n".join([*lines[:start], "# /// script", *body, "# ///", *lines[end:]])


def _with_dumped_version(text: str, report: Report, notes: Notes) -> str:
    requirement = Requirement(text)
    named = versions_named(report.text, [requirement.name], sure=True)
    if not requirement.specifier and len(named) == 1 and is_published(named[0]):
        requirement.specifier = SpecifierSet(f"=={named[0].public}")
    notes.changes.append(f"Added {requirement}, which the report installs.")
    return str(requirement)


def _may_come_from(module: str, installs: Sequence[str]) -> bool:
    """Such as `pina` from `pina-mathlab`."""
    names = (re.sub(r"[-_.]", "", Requirement(text).name) for text in installs)
    bare = module.replace("_", "").lower()
    return not is_well_known(module) and any(bare in name for name in names)


def needed_modules(tree: ast.Module, report: Report) -> set[str]:
    """Return the imports to declare. Optional ones count only if the report had them installed."""
    tries = (n for n in ast.walk(tree) if isinstance(n, ast.Try))
    guarded = [n for n in tries if any("Import" in ast.dump(h.type or h) for h in n.handlers)]
    optional = {name for node in guarded for name in imported_names(node)}
    absent = {name for name in optional if not versions_named(report.text, [name])}
    return imported_names(tree) - absent - {*WITH_TORCH, *sys.stdlib_module_names, "__main__"}


def _drop_strangers_choices(document: Any, header: Header, notes: Notes) -> None:
    def drop(what: str, why: str) -> None:
        notes.changes.append(f"Took {what} out of its header, since a stranger's code {why}.")

    for place, text in reversed(list(enumerate(header.dependencies))):
        if Requirement(text).url:
            del document["dependencies"][place]
            drop(f"the URL of {Requirement(text).name}", "installs from the index only")
    table = document.get("tool", {}).get("torchbisect", {})
    if table.pop("files", None):
        drop("`files`", "chooses none of your files")
    if table.pop("network", None):
        drop("`network`", "gets none")
    for package, source in table.get("packages", {}).items():
        if source.pop("repo", None):
            drop(f"the repository of {package}", "chooses none")


def _name_to_list(
    module: str, local: Path, folder: Path, files: list[str], notes: Notes
) -> str | None:
    """Return the entry of `files` that brings a local module along, if one is needed."""
    place, folder = local.parent.resolve() / local.name, folder.resolve()
    if not place.is_relative_to(folder):
        notes.guesses.append(f"{module} is {place}, so no package is installed for it.")
        return None
    name = place.relative_to(folder)
    if any(map(name.is_relative_to, files)):
        return None
    notes.guesses.append(f"{module} is {name} beside it, so the repro includes that.")
    return str(name)


def _why_no_package(
    tree: ast.Module, module: str, report: Report, local: Path | None
) -> str | None:
    """A package that only shares a local module's name could be anyone's."""
    if local:
        return (
            f"which is your {local}. A stranger's code gets none of your files, unless you list "
            "them in the header's `files`."
        )
    if is_file_of_report(tree, module, report):
        return "which is a file of the report. Join that block with --block, or add its code."
    if changes_import_path(tree) and not (
        is_well_known(module) or versions_named(report.text, [module])
    ):
        return (
            "which may come from a folder that it adds to sys.path. If it is a package, declare it."
        )
    return None


def _requirement(module: str, report: Report, notes: Notes) -> str:
    name = distribution_of(module)
    if not (name.isascii() and name[0].isalnum() and name[-1].isalnum()):
        raise BadInputError(f"it imports {module}, which is not a valid package name")
    named = versions_named(report.text, {name, module})
    if name in FOLLOW_TORCH:
        how = "in the version that fits each torch"
    elif len(named) == 1 and is_published(named[0]):
        name, how = f"{name}=={named[0].public}", "as in the report"
    elif named:
        how = f"with no pin, since the report has {' and '.join(map(str, named))}"
    else:
        how = "with no pin, since no version is named"
    notes.guesses.append(f"{module} comes from {name}, {how}.")
    return name
