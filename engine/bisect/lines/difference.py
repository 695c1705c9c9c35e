"""The Python files of two builds, and their hunks. A file is compared when first needed."""

import re
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import Hunk, Paths, SourceFile
from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.syntax.names import Definition, Function, Node
from torchbisect.engine.syntax.source import first_line
from torchbisect.engine.trials.side import BAD, GOOD, Side

WORD = re.compile(r"[A-Za-z_]\w*")
_FEW_FILES = 100
_DEFINITION = re.compile(r"(?m)^(?:def|class) (\w+)")
_ASSIGNMENT = re.compile(r"(?m)^(\w+)(?::[^=\n]+)? = (.*)")


class BuildDifference:
    def __init__(
        self,
        files: tuple[Mapping[str, bytes], ...],
        traces: tuple[Trace, ...],
        script: str,
        newer: Side = BAD,
    ) -> None:
        self._newer = newer
        self.traces = traces
        self.script = script
        self._files = files
        self._sources: dict[tuple[str, Side], SourceFile] = {}
        self._hunks: dict[Paths, list[Hunk]] = {}
        self._words_run: dict[Side, set[str]] = {}
        self._lock = threading.Lock()

    def source(self, path: str, side: Side) -> SourceFile:
        if (path, side) not in self._sources:
            self._sources.setdefault((path, side), SourceFile.decode(self._files[side].get(path)))
        return self._sources[path, side]

    def has(self, path: str, side: Side) -> bool:
        return path in self._files[side]

    def hunks(self, paths: Paths) -> list[Hunk]:
        def should_split(*versions: Function) -> bool:
            return self.is_small or any(map(self.was_called, paths, versions, Side))

        with self._lock:  # comparing changes the syntax trees
            if paths not in self._hunks:
                good, bad = map(self.source, paths, Side)
                self._hunks[paths] = diff(paths, good, bad, should_split, self._newer)
        return self._hunks[paths]

    def was_called(self, path: str, function: Node, side: Side) -> bool:
        body = range(first_line(function.body[0]), function.end_lineno + 1)
        return bool(self.traces[side].executed(path, body))

    def moments(self, hunk: Hunk, side: Side) -> list[int]:
        """Return when the hunk's lines first ran. A function's header runs with the function."""
        nodes, span = hunk.places[side].nodes, hunk.span(side)
        if hunk.fields and isinstance(nodes[0], Function):
            span = range(span.start, (nodes[0].end_lineno or 0) + 1)
            return self.traces[side].moments(hunk.paths[side], span)[:1]
        return self.traces[side].moments(hunk.paths[side], span)

    @cached_property
    def loaded(self) -> list[str]:
        """The files that differ, of those that either run imported."""
        return self._changed(p for trace in self.traces for p in (*trace.loaded, *trace.lines))

    @property
    def is_small(self) -> bool:
        return len(self.loaded) <= _FEW_FILES

    @cached_property
    def words_run(self) -> set[str]:
        """The names on all lines that were executed, and in the repro."""
        return self.words_run_by(GOOD) | self.words_run_by(BAD)

    def words_run_by(self, side: Side) -> set[str]:
        if side not in self._words_run:
            texts = [self.script]
            for path, numbers in self.traces[side].lines.items():
                lines = self.source(path, side).lines
                texts += [lines[number - 1] for number in numbers if number <= len(lines)]
            self._words_run[side] = set(WORD.findall("\n".join(texts)))
        return self._words_run[side]

    @cached_property
    def candidates(self) -> list[Hunk]:
        """The hunks that either run executed, and those that set a name which it used."""
        run = self._changed(path for trace in self.traces for path in trace.lines)
        paths = dict.fromkeys([*run, *filter(self._sets_used_name, self.loaded)])
        hunks = [hunk for path in paths for hunk in self.hunks((path, path))]
        hunks += [
            hunk
            for pair, names in self._moves(run).items()
            for hunk in self.hunks(pair)
            if hunk.unit(BAD) and hunk.function.partition(".")[0] in names
        ]
        return list(filter(self._is_candidate, hunks))

    def _moves(self, paths: list[str]) -> dict[Paths, set[str]]:
        """The functions and classes that left one of these files for another, by those two."""
        homes: tuple[dict[str, list[str]], ...] = ({}, {})
        for path in paths:
            names = [set(_DEFINITION.findall(self.source(path, s).text or "")) for s in Side]
            for side in (side for side in Side if path in self.traces[side].lines):
                for name in names[side] - names[side.other]:
                    homes[side].setdefault(name, []).append(path)
        moves: dict[Paths, set[str]] = {}
        for name in sorted(homes[GOOD].keys() & homes[BAD].keys()):
            moves.setdefault((homes[GOOD][name][0], homes[BAD][name][0]), set()).add(name)
        return moves

    def _is_candidate(self, hunk: Hunk) -> bool:
        if hunk.annotations_only:  # they are read at import, so only a cold search can try them
            return False
        sides = [place.nodes for place in hunk.places]
        ran = any(self.moments(hunk, side) for side in Side)
        if hunk.unit(BAD):
            return ran
        if any(place.source.text is None for place in hunk.places):
            return False
        if all(sides):
            has_side_effects = not syntax.names_defined(sides[BAD]) or hunk.fields
            return bool(
                ran or has_side_effects or syntax.names_defined(sides[BAD]) & self.words_run
            )
        # A definition that only one side has matters only through the code that uses it, unless it
        # overrides a member or registers itself.
        (node,) = sides[GOOD] or sides[BAD]
        in_class = bool(hunk.places[BAD].scope)
        if isinstance(node, Definition):
            return ran and (in_class or bool(node.decorator_list))
        names = syntax.names_defined([node])
        return bool(names & self.words_run) if in_class else not names

    def _sets_used_name(self, path: str) -> bool:
        """Whether a global that the run used has another value, such as a switched default.

        This compares only the text, and does not parse the file.
        """
        if self.is_small:
            return True
        good, bad = (dict(_ASSIGNMENT.findall(self.source(path, s).text or "")) for s in Side)
        return any(good[name] != bad[name] for name in good.keys() & bad.keys() & self.words_run)

    def _changed(self, paths: Iterable[str]) -> list[str]:
        good, bad = self._files
        return [path for path in sorted(set(paths)) if good.get(path) != bad.get(path)]
