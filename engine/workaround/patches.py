"""Patches in memory, made from the guilty lines of a regression or of its fix."""

import ast
import re
from collections.abc import Iterator, Sequence

from torchbisect.engine.bisect.answer import Bisection, FoundChange
from torchbisect.engine.bisect.causes import FileEdit
from torchbisect.engine.workaround.proposals import Proposal
from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.common.text import parse

_NOTICES = {
    "torch": "The strings below hold code of PyTorch, copyright its contributors, under the "
    "BSD-3-Clause licence. The LICENSE file of your torch has its full text and copyright notices."
}
_NOTICE = "The strings below hold code of {}, under that package's licence."


def patches_of(bisection: Bisection) -> Iterator[Proposal]:
    package = bisection.package
    for change in (each for each in bisection.changes if not each.other_bug):
        for cure in change.cures:
            notice = _NOTICES.get(package, _NOTICE.format(package))
            # A file that only gains definitions comes first, since the others may import them.
            edits = sorted(cure, key=lambda edit: bool(edit.replacements))
            statements = "\n".join([f"\n{_helper()}\n", *map(_call, edits)])
            yield Proposal("patch", _summary(package, change, cure), statements, notice)


def _summary(package: str, change: FoundChange, cure: Sequence[FileEdit]) -> str:
    places = ", ".join(dict.fromkeys(n for edit in cure for n in edit.functions or [edit.file]))
    pull = f" (#{change.pull_request.number})" if change.pull_request else ""
    what = "Undo the change" if change.bug_is_new else "Apply the fix"
    return f"{what} that {package} {change.after.version} made to {places}{pull}."


def _helper() -> str:
    """The source of `patch_module`, without the annotations, which would need an import."""
    source = (PROBE / "patching.py").read_text()
    (function,) = (node for node in parse(source).body if isinstance(node, ast.FunctionDef))
    text = ast.get_source_segment(source, function) or ""
    bare = re.sub(r": (?:Any|str)(?:( )=( ))?", lambda found: "=" if found[1] else "", text)
    return re.sub(r" -> (Any|None):", ":", bare)


def _call(edit: FileEdit) -> str:
    module = edit.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    lines = ["patch_module(", f"    {module!r},", f"    functions={edit.functions!r},"]
    lines.append("    replacements=[")
    for before, after in edit.replacements:
        lines += ["        (", *_text(before, 12, ","), *_text(after, 12, ","), "        ),"]
    lines.append("    ],")
    if edit.added:
        lines += ["    added=(", *_text(edit.added, 8, ""), "    ),"]
    return "\n".join([*lines, ")"])


def _text(text: str, indentation: int, end: str) -> list[str]:
    """One literal for each line, which can be indented without changing the text."""
    lines = [f"{' ' * indentation}{line!r}" for line in text.splitlines(keepends=True) or [""]]
    return [*lines[:-1], lines[-1] + end]
