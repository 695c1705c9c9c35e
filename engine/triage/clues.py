"""What an error or a warning says about torch's source: it has a message, or lacks a name."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.engine.inputs.reports.symptom import Symptom
from torchbisect.engine.syntax.names import Function

_MODULE = r"'(?P<module>torch(?:\.\w+)*)'"
_LOST = [
    rf"cannot import name '(?P<name>\w+)' from {_MODULE}",
    rf"module {_MODULE} has no attribute '(?P<name>\w+)'",
    rf"No module named {_MODULE}",
]
_KEYWORD = re.compile(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'")
_FIELD = re.compile(r"\{[^{}]*\}|%[-\d.]*[sdrf]")
_LEAST_CHARACTERS = 25


@dataclass(frozen=True)
class MessageClue:
    text: str
    means_the_bug = True  # a release that has it can show the symptom

    def __str__(self) -> str:
        return "the message"

    @property
    def files(self) -> tuple[str, ...]:
        """Where it must be. Empty if any file may have it."""
        return ()

    def may_be_in(self, data: bytes) -> bool:
        words = set(re.findall(r"[A-Za-z_]{4,}", self.text[:200]))
        return 2 * sum(word.encode() in data for word in words) >= max(len(words), 4)

    def line_in(self, source: SourceFile) -> int | None:
        for node, parts in _templates(source.tree or ast.Module([], [])):
            if self._is_made_of(parts):
                return node.lineno
        return None

    def is_unsure(self, source: SourceFile) -> bool:
        return False

    def _is_made_of(self, parts: list[str]) -> bool:
        """The report has one line of the message, and may have cut that short."""
        rest, found = " ".join(self.text.split()), 0
        for part in (" ".join(each.split()) for each in parts if each.strip()):
            if part in rest:
                rest, found = rest.partition(part)[2], found + len(part)
            elif rest.strip(". ") and part.startswith(rest.strip(". ")):
                rest, found = "", found + len(rest)
            elif rest.strip():
                return False
        return found >= max(_LEAST_CHARACTERS, len(self.text) // 2)


def _templates(tree: ast.AST) -> Iterator[tuple[ast.expr, list[str]]]:
    """Yield the fixed parts of each string. A docstring raises nothing."""
    for node in ast.iter_child_nodes(tree):
        match node:
            case ast.Expr(ast.Constant()):
                pass
            case ast.JoinedStr(values):
                yield node, [str(each.value) for each in values if isinstance(each, ast.Constant)]
            case ast.Constant(str(text)):
                yield node, _FIELD.split(text)
            case _:
                yield from _templates(node)


@dataclass(frozen=True)
class NameClue:
    module: str
    name: str | None  # None for the module itself
    means_the_bug = False

    def __str__(self) -> str:
        return ".".join(filter(None, [self.module, self.name]))

    @property
    def files(self) -> tuple[str, ...]:
        path = self.module.replace(".", "/")
        inner = (f"{path}/{self.name}.py", f"{path}/{self.name}/__init__.py") if self.name else ()
        return (f"{path}.py", f"{path}/__init__.py", *inner)

    def may_be_in(self, data: bytes) -> bool:
        return True

    def line_in(self, source: SourceFile) -> int | None:
        if self.name is None:
            return 1
        if self.name not in source.names:
            return None
        word = re.compile(rf"\b{self.name}\b")
        return next(number for number, line in enumerate(source.lines, 1) if word.search(line))

    def is_unsure(self, source: SourceFile) -> bool:
        """Whether the module may get the name in a way that reading does not show."""
        has_star = "import *" in (source.text or "") and not str(self.name).startswith("_")
        return has_star or "__getattr__" in source.names or self.module == "torch"


@dataclass(frozen=True)
class KeywordClue:
    function: str  # its qualified name
    keyword: str
    means_the_bug = False

    def __str__(self) -> str:
        return f"the argument {self.keyword} of {self.function}"

    @property
    def files(self) -> tuple[str, ...]:
        return ()

    def may_be_in(self, data: bytes) -> bool:
        owner = re.escape(self.function.partition(".")[0]).encode()
        return bool(re.search(rb"(?m)^(class|def) %s\b" % owner, data))

    def line_in(self, source: SourceFile) -> int | None:
        function = self._function_in(source)
        arguments = [*function.args.args, *function.args.kwonlyargs] if function else []
        return next((each.lineno for each in arguments if each.arg == self.keyword), None)

    def is_unsure(self, source: SourceFile) -> bool:
        function = self._function_in(source)
        return function is not None and function.args.kwarg is not None

    def _function_in(self, source: SourceFile) -> Function | None:
        node: ast.AST | None = source.tree
        for name in self.function.split("."):
            named = (
                each for each in getattr(node, "body", ()) if getattr(each, "name", "") == name
            )
            node = next(named, None)
        return node if isinstance(node, Function) else None


Clue = MessageClue | NameClue | KeywordClue


def clues_in(symptom: Symptom) -> Iterator[Clue]:
    for message in symptom.messages:
        if lost := next(filter(None, (re.match(form, message.text) for form in _LOST)), None):
            yield NameClue(lost["module"], lost.groupdict().get("name"))
        elif keyword := _KEYWORD.match(message.text):
            yield KeywordClue(keyword[1], keyword[2])
        elif len(message.text) >= _LEAST_CHARACTERS:
            yield MessageClue(message.text)
