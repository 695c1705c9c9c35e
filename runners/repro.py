"""A repro: a script, the files that it brings along, and its header."""

import ast
import hashlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

from runners.errors import BadInputError
from runners.hashing import content_hash
from runners.header import Header, parse_header


@dataclass(frozen=True)
class Repro:
    name: str
    files: Mapping[str, bytes]
    command: tuple[str, ...]
    header: Header
    mentions_compile: bool
    path: Path | None = None
    needs_container: bool = False  # it is someone else's code

    @property
    def source(self) -> str:
        return decode_source(next(iter(self.files.values())))

    @cached_property
    def revision(self) -> str:
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        return content_hash(digests, self.command, self.header.dependencies)


def load_repro(path: Path) -> Repro:
    data = _read(path, f"cannot read {path}")
    return replace(_make(path, data, partial(_read_brought_along, path)), path=path)


def repro_from_files(name: str, script: bytes, others: Mapping[str, bytes]) -> Repro:
    """The same repro as from `name`.py with those files beside it."""
    path = Path(f"{name}.py")

    def brought_along(entry: str) -> dict[str, bytes]:
        root = _below(path, entry)
        found = {
            key: data for key, data in others.items() if _below(path, key).is_relative_to(root)
        }
        if not found:
            raise BadInputError(f"{path}: its header lists {entry!r} in `files`, but none is given")
        return found

    repro = _make(path, script, brought_along)
    for key in others:
        if key not in repro.files or str(PurePosixPath(key)) != key:
            raise BadInputError(f"{path}: the file {key!r} is not listed in its header's `files`")
    folders = {str(folder) for key in repro.files for folder in PurePosixPath(key).parents}
    if clash := folders & repro.files.keys():
        raise BadInputError(f"{path}: {min(clash)!r} is given as a file and as a folder")
    return repro


def _make(path: Path, data: bytes, brought_along: Callable[[str], dict[str, bytes]]) -> Repro:
    source, tree = _parse(data, path)
    header = parse_header(source, str(path))
    # Run under its own name, a script called torch.py would be imported in place of torch.
    shadows = path.stem in _imported_names(tree) or not path.name[0].isalnum()
    script = f"repro_{path.name}" if shadows else path.name
    files = {script: data}
    for name in header.options.files:
        files |= brought_along(name)
    return Repro(
        path.stem, files | {script: data}, ("python", script), header, _mentions_compile(tree)
    )


def _read(path: Path, context: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"{context}: {error.strerror}") from None


def _parse(data: bytes, path: Path) -> tuple[str, ast.Module]:
    if b"\0" in data:
        raise BadInputError(f"{path} holds NUL bytes: it is binary, or UTF-16. Save it as UTF-8.")
    try:
        source = decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise BadInputError(
            f"{path} is not UTF-8, and has no coding line that fits: {error}"
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, str(path))
            compile(tree, str(path), "exec", dont_inherit=True)  # finds a stray `return` too
    except SyntaxError as error:
        raise BadInputError(f"{path}, line {error.lineno}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInputError(f"{path} is nested too deeply for Python to read") from None
    if not tree.body:
        raise BadInputError(f"{path} holds no code, so it could never fail")
    return source, tree


def _below(script: Path, name: str) -> PurePosixPath:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts or "\0" in name:
        raise BadInputError(
            f"{script}: broken header: files: {name!r} must lie below the script's folder"
        )
    return relative


def _read_brought_along(script: Path, name: str) -> dict[str, bytes]:
    context = f"{script}: broken header: files: {name!r}"
    root = script.parent / _below(script, name)
    paths = [root]
    if root.is_dir():
        paths = [p for p in sorted(root.rglob("*")) if p.is_file() and "__pycache__" not in p.parts]
    return {path.relative_to(script.parent).as_posix(): _read(path, context) for path in paths}


def _imported_names(tree: ast.Module) -> set[str]:
    names = {"torch"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module.partition(".")[0])
    return names


def _mentions_compile(tree: ast.Module) -> bool:
    """Whether the code names `torch.compile`, under whatever alias it imported torch."""
    aliases = ["torch"]
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                aliases += [name.asname for name in names if name.name == "torch" and name.asname]
            case ast.ImportFrom("torch", names) if any(name.name == "compile" for name in names):
                return True
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(name), "compile") | ast.Attribute(
                ast.Attribute(ast.Name(name), "_dynamo"), "optimize"
            ) if name in aliases:
                return True
    return False
