"""Find the other hunks that a hunk needs in the host: imports, definitions and assignments."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.difference import WORD, BuildDifference
from torchbisect.engine.bisect.lines.hunks import Hunk, Paths
from torchbisect.engine.bisect.lines.signatures import Signatures
from torchbisect.engine.syntax.names import bound_by
from torchbisect.engine.trials.side import BAD, Side
from torchbisect.runners.failures.failure import Failure

_MISSING = re.compile(
    r"has no attribute '(\w+)'|name '(\w+)' is not defined|cannot import name '(\w+)'"
    r"|\.(\w+) does not exist"
)
_UNBOUND = re.compile(r"(?:name|variable|nonlocal) '(\w+)'")
_QUOTED = re.compile(r"'(\w+)'")
_MISCALLED = re.compile(r"(?:(\w+)\.)?(\w+)\(\) (?:got|takes|missing) ")


class _Names:
    def __init__(self, code: list[object]) -> None:
        nodes = list(syntax.walk(code))
        self.bound = {name for node in nodes if (name := bound_by(node))}
        self.read = {n.id for n in nodes if type(n) is ast.Name and type(n.ctx) is not ast.Store}
        attributes = [node for node in nodes if type(node) is ast.Attribute]
        self.attributes = {node.attr for node in attributes}
        self.stored = {node.attr for node in attributes if type(node.ctx) is ast.Store}
        self.imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _code_that_runs(hunk: Hunk, side: Side) -> list[object]:
    """A hybrid has its annotations in quotes, except those that a hunk is about."""
    if not hunk.annotations_only:
        return hunk.code(side)
    return [*hunk.code(side), syntax.own_annotations(hunk.places[side].nodes[0], in_class=True)]


def _fields(hunk: Hunk) -> set[str]:
    nodes = (node for place in hunk.places for node in place.nodes)
    return syntax.names_defined(node for node in nodes if isinstance(node, ast.AnnAssign))


class HunkDependencies:
    def __init__(self, difference: BuildDifference, signatures: Signatures, host: Side) -> None:
        self._signatures = signatures
        self._difference = difference
        self._host, self._donor = host, host.other
        self._only_donor_ran = difference.words_run - difference.words_run_by(host)
        self._learned: dict[Hunk, set[Hunk]] = {}
        self._read = cache(lambda hunk: set(self._find(hunk)))
        self._names = cache(lambda hunk, side: _Names(_code_that_runs(hunk, side)))
        self._locals = cache(lambda unit: _Names([unit.args, unit.body]).bound)
        self._words = cache(lambda source: set(WORD.findall(source.text or "")))
        self._defining = cache(self._find_defining)
        self._providers = cache(self._index_providers)

    def closure(self, hunks: Iterable[Hunk]) -> frozenset[Hunk]:
        found = set(hunks)
        pending = list(found)
        while pending:
            hunk = pending.pop()
            more = (self._read(hunk) | self._learned.get(hunk, set())) - found
            found |= more
            pending += more
        return frozenset(found)

    def learn(self, applied: frozenset[Hunk], failure: Failure) -> bool:
        """Add the dependencies that a hybrid's failure reveals. Return whether any are new."""
        messages = "\n".join(raised.message for raised in failure.chain)
        run = self._difference.candidates
        links: list[tuple[Iterable[Hunk], set[Hunk]]] = [
            (self._naming(applied, name, self._donor), self._defining(name))
            for name in {"".join(groups) for groups in _MISSING.findall(messages)}
        ]
        for owner, name in set(_MISCALLED.findall(messages)):
            called = {name, owner} if name in ("__init__", "__new__") else {name}
            headers = {h for h in run if h.fields == ("args",)}
            headers = {h for h in headers if f".{h.function}".endswith(f"{owner}.{name}")}
            # A dataclass or a named tuple takes its fields as parameters.
            named = set(_QUOTED.findall(messages))
            headers |= {h for h in run if h.places[BAD].scope == (owner,) and _fields(h) & named}
            for word in called:
                links.append((self._naming(applied, word, self._donor), headers))
                links.append((headers & applied, set(self._naming(run, word, self._host))))
        for name in set(_UNBOUND.findall(messages)):
            links += [([hunk], self._sharing(hunk, name)) for hunk in applied]
        for users, needed in links:
            for hunk in users:
                self._learned.setdefault(hunk, set()).update(needed)
        return self.closure(applied) != applied

    def _sharing(self, hunk: Hunk, name: str) -> set[Hunk]:
        """The hunks of its function that bind or read a local name, which it binds or reads too."""

        def has_name(each: Hunk) -> bool:
            return any(
                name in n.read or name in n.bound
                for n in (self._names(each, side) for side in Side)
            )

        if not (hunk.unit(self._host) and has_name(hunk)):
            return set()
        siblings = (each for each in self._difference.hunks(hunk.paths) if each.group is hunk.group)
        return set(filter(has_name, siblings))

    def _naming(self, hunks: Iterable[Hunk], name: str, side: Side) -> list[Hunk]:
        return [
            hunk
            for hunk in hunks
            if name in (names := self._names(hunk, side)).read
            or name in names.attributes
            or (names.imports and name in names.bound)
        ]

    def _find_defining(self, name: str) -> set[Hunk]:
        """Return the hunks that define `name`, in any file that was loaded."""
        pattern = re.compile(rf"(?m)(def|class) {name}\b|[\s.]{name}(:.*)? = |import .*\b{name}\b")
        found: set[Hunk] = set()
        for path in self._difference.loaded:
            ours, theirs = (
                self._difference.source(path, s).text or "" for s in (self._host, self._donor)
            )
            if name in theirs and len(pattern.findall(theirs)) > len(pattern.findall(ours)):
                found.update(self._providers((path, path)).get(name, ()))
        return found

    def _index_providers(self, paths: Paths) -> dict[str, list[Hunk]]:
        """Map each global, member or attribute to the hunks that define it for the host."""
        providers: dict[str, list[Hunk]] = {}
        for hunk in self._difference.hunks(paths):
            if hunk.unit(self._donor):
                is_run = self._difference.moments(hunk, self._donor)
                names = self._names(hunk, self._donor).stored if is_run else set()
            else:
                names = set() if hunk.fields else syntax.names_defined(hunk.code(self._donor))
            for name in names:
                providers.setdefault(name, []).append(hunk)
        return providers

    def _find(self, hunk: Hunk) -> Iterator[Hunk]:
        names, source = self._names(hunk, self._donor), hunk.places[self._host].source
        needed = names.read - names.bound
        if unit := hunk.unit(self._donor):
            yield from self._in_function(hunk)
            needed -= self._locals(unit)
        providers = self._providers(hunk.paths)
        for name in needed - source.names:
            outside = (each for each in providers.get(name, ()) if not each.unit(self._donor))
            yield from (each for each in outside if not each.places[self._host].scope)
        for name in names.attributes - self._words(source):
            everywhere = providers.get(name, [])
            yield from [each for each in everywhere if self._is_in_use(each)] or everywhere
            if not everywhere and name in self._only_donor_ran:
                yield from filter(self._is_in_use, self._defining(name))
        yield from self._signatures.needed_by(hunk, self._donor)
        for node in names.imports:
            yield from self._for_import(hunk.paths[self._donor], node)

    def _is_in_use(self, hunk: Hunk) -> bool:
        """Whether the donor's run executed anything of the class or function around it."""
        around = hunk.places[self._donor].parents[-1:]
        return all(
            self._difference.was_called(hunk.paths[self._donor], node, self._donor)
            for node in around
        )

    def _in_function(self, hunk: Hunk) -> Iterator[Hunk]:
        """Yield the hunks that bind a local which `hunk` reads, or read one which it removes."""
        host, donor = self._host, self._donor
        ours, theirs = self._names(hunk, host), self._names(hunk, donor)
        lacking = (theirs.read - theirs.bound) - (self._locals(hunk.unit(host)) - ours.bound)
        taken = set() if hunk.is_import else ours.bound - theirs.bound
        gone = taken - self._locals(hunk.unit(donor))
        for other in self._difference.hunks(hunk.paths):
            if other.group is hunk.group and other is not hunk:
                binds = self._names(other, donor).bound
                moved = taken & (binds - self._names(other, host).bound)
                if (
                    lacking & binds
                    or moved
                    or gone & self._names(other, host).read
                    or self._feeds(other, hunk, donor)
                    or self._feeds(hunk, other, host)
                ):
                    yield other

    def _feeds(self, first: Hunk, second: Hunk, side: Side) -> bool:
        """Whether, on this side alone, `first` gives a name a new meaning and `second` reads it."""
        ours, theirs = ([self._names(h, s) for h in (first, second)] for s in (side, side.other))
        bound = ours[0].bound - ours[0].read - theirs[0].bound
        read = ours[1].read - ours[1].bound - theirs[1].read
        return bool(bound & read) and first.span(side).start < second.span(side).start

    def _for_import(self, path: str, node: ast.Import | ast.ImportFrom) -> Iterator[Hunk]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from self._for_module(alias.name.split("."))
            return
        parts = path.split("/")[: -node.level] if node.level else []
        parts += node.module.split(".") if node.module else []
        yield from self._for_module(parts)
        for alias in node.names:
            yield from self._for_module([*parts, alias.name])
            for file in self._files_of(parts):
                ours, theirs = (self._difference.source(file, s) for s in (self._host, self._donor))
                if ours.text != theirs.text and alias.name not in ours.names:
                    yield from self._providers((file, file)).get(alias.name, ())

    def _for_module(self, parts: list[str]) -> Iterator[Hunk]:
        """Yield the hunks that add a module, or its parent packages, where the host lacks them."""
        for length in range(1, len(parts) + 1):
            for file in self._files_of(parts[:length]):
                if not self._difference.has(file, self._host):
                    yield from self._difference.hunks((file, file))

    def _files_of(self, parts: list[str]) -> list[str]:
        files = ("/".join(parts) + ending for ending in (".py", "/__init__.py"))
        return [file for file in files if self._difference.has(file, self._donor)]
