"""Find the commits that wrote the guilty lines, by halving among the versions of their files.

Statements are matched by content and not by position. So the search follows code from file to
file, and ignores a commit that only moves or reformats it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import Hunk, SourceFile
from torchbisect.engine.bisect.lines.statement_counts import functions_of, net, outline, statements
from torchbisect.engine.history.file_history import CommitEdit, FileHistory
from torchbisect.engine.syntax.source import first_line
from torchbisect.engine.trials.side import Side

_LAYOUT = re.compile(r"#.*|[\s(),'\"\\]+")
_MOST_EXAMINED = 12  # commits, since each costs a request
_MOST_ORIGINS = 20  # files of one commit that are read to see where code came from


@dataclass(frozen=True)
class Touch:
    edit: CommitEdit
    weight: int  # how many of the statements it changed
    names: set[str]  # the files that hold them


class LineHistory:
    def __init__(self, guilty: Sequence[Hunk], history: FileHistory) -> None:
        self.history = history
        # Each file that is still to be searched, with the step that moved code out of it.
        paths = [hunk.path for hunk in guilty] + [hunk.paths[hunk.older] for hunk in guilty]
        self._pending: dict[str, CommitEdit | None] = dict.fromkeys(paths)
        self._names = set(self._pending)
        self._functions = {name for hunk in guilty for name in functions_of(hunk)}
        self._followed: dict[int, str] = {}  # each statement's text, without layout
        self._examined: set[str] = set()
        self._outlines: dict[bytes | None, list[tuple[str, str, int]]] = {}
        counts = net(guilty)
        self._only_reordered = not counts
        for hunk in guilty:
            for side in (hunk.older, hunk.newer):
                self._follow(hunk, side, counts)

    def touches(self) -> Iterator[Touch]:
        """Yield the steps that changed the lines. For each file, the newest comes first."""
        while self._pending:
            name = next(iter(self._pending))
            move, edits = self._pending.pop(name), self.history.edits(name)
            edits = edits[: edits.index(move)] if move in edits else edits
            while len(self._examined) < _MOST_EXAMINED and (edit := self._last_change(name, edits)):
                del edits[edits.index(edit) :]
                if edit.commit.sha not in self._examined:
                    self._examined.add(edit.commit.sha)
                    if touch := self._examine(edit, name):
                        yield touch

    def versions(self, edit: CommitEdit, name: str) -> tuple[SourceFile, SourceFile]:
        before, after = (self.history.read(sha, name) for sha in (edit.before, edit.after))
        return SourceFile.decode(before), SourceFile.decode(after)

    def _last_change(self, name: str, edits: list[CommitEdit]) -> CommitEdit | None:
        """The step that gave the lines the form which they have after all of `edits`."""
        if not edits:
            return None
        last = self._state(edits[-1].after, name)
        if self._state(edits[0].before, name) == last:
            return None
        candidates, differs = list(edits), -1
        while differs < len(candidates) - 1:
            same = len(candidates) - 1
            while same - differs > 1:
                middle = (differs + same) // 2
                is_same = self._state(candidates[middle].after, name) == last
                differs, same = (differs, middle) if is_same else (middle, same)
            edit, later = candidates[same], range(same + 1, len(candidates))
            reverts = (n for n in later if candidates[n].commit.undoes(edit.commit))
            if undone := [n for n in reverts if self._state(candidates[n].after, name) != last]:
                differs = undone[-1]  # so the change has landed again later
            elif self._only_inherits(edit, name):
                del candidates[same]
                differs = -1
            else:
                return edit
        return None

    def _only_inherits(self, edit: CommitEdit, name: str) -> bool:
        """Where branches were merged, a commit need not be a child of the one listed before it."""
        parents = (edit.before, *edit.commit.parents[1:])
        return self._state(edit.after, name) in (self._state(sha, name) for sha in parents)

    def _state(self, sha: str, name: str) -> object:
        """Which of the functions a version has, and which of the statements in them."""
        if (data := self.history.read(sha, name)) not in self._outlines:
            tree = SourceFile.decode(data).tree
            self._outlines[data] = list(outline(tree.body if tree else []))
        ours = [each for each in self._outlines[data] if self._functions & {*each[:2]}]
        keys = [key for _, _, key in ours if key in self._followed]
        functions = self._functions & {own for _, own, _ in ours}
        return functions, keys if self._only_reordered else sorted(keys)

    def _follow(self, hunk: Hunk, side: Side, counts: dict[int, int]) -> None:
        lines = hunk.places[side].source.lines
        for key, node in statements(hunk, side):
            if key in counts or self._only_reordered:
                body = syntax.bodies(node).get("body")
                stop = max(body[0].lineno - 1, node.lineno) if body else node.end_lineno
                text = "\n".join(lines[first_line(node) - 1 : stop])
                self._followed[key] = _LAYOUT.sub("", text)

    def _examine(self, edit: CommitEdit, name: str) -> Touch | None:
        if not self._ours(self._hunks(edit, [name])):
            return None
        patches = self.history.changed(edit)
        known = {name} | (self._names & patches.keys())
        hunks = self._hunks(edit, known)
        ours = self._ours(hunks)
        others = {other: patch for other, patch in patches.items() if other not in known}
        sources = self._origins(edit, ours, [hunk for hunk in hunks if hunk not in ours], others)
        self._pending |= {hunk.path: edit for hunk in sources if hunk.path not in self._names}
        self._names |= {hunk.path for hunk in sources}
        self._functions |= {function for hunk in sources for function in functions_of(hunk)}
        touched = self._touched(ours + sources)
        if self._only_reordered and not sources:
            touched = {key for hunk in ours for key in self._touched([hunk])}
        if not touched:
            return None
        counts = net(ours + sources)
        for hunk in ours + sources:  # what it replaced is an earlier form of the same lines
            if hunk in sources or touched & {key for key, _ in statements(hunk, hunk.newer)}:
                self._follow(hunk, hunk.older, counts)
        return Touch(edit, len(touched), {hunk.path for hunk in ours})

    def _hunks(self, edit: CommitEdit, names: Iterable[str]) -> list[Hunk]:
        return [hunk for name in names for hunk in diff((name, name), *self.versions(edit, name))]

    def _ours(self, hunks: list[Hunk]) -> list[Hunk]:
        return [h for h in hunks if functions_of(h) & self._functions and self._touched([h])]

    def _touched(self, hunks: Iterable[Hunk]) -> set[int]:
        return net(hunks).keys() & self._followed.keys()

    def _origins(
        self, edit: CommitEdit, ours: list[Hunk], beside: list[Hunk], patches: dict[str, str | None]
    ) -> list[Hunk]:
        """Return the hunks that the code was moved from: they lose most of what `ours` gain."""
        gained = {key for key, count in net(ours).items() if count > 0 and key in self._followed}
        if not gained:
            return []
        removed = {n: re.findall(r"(?m)^-(.*)", patch) for n, patch in patches.items() if patch}
        likely = [name for name, lines in removed.items() if self._may_matter(lines)]
        likely += [name for name in patches if name not in removed]
        likely = [
            name for name in likely[:_MOST_ORIGINS] if self._may_matter(self._lost(edit, name))
        ]
        by_function: dict[tuple[str, str], list[Hunk]] = {}
        for hunk in beside + self._hunks(edit, likely):
            by_function.setdefault((hunk.path, hunk.function), []).append(hunk)
        return [
            hunk
            for some in by_function.values()
            if 2 * len(gained & {key for key, n in net(some).items() if n < 0}) > len(gained)
            for hunk in some
        ]

    def _lost(self, edit: CommitEdit, name: str) -> Iterable[str]:
        old, new = (Counter(source.lines) for source in self.versions(edit, name))
        return old - new

    def _may_matter(self, removed: Iterable[str]) -> bool:
        """Check the lines as text, since parsing every large file of a commit is slow."""
        lines, texts = {_LAYOUT.sub("", line) for line in removed}, self._followed.values()
        return any(line in text or text in line for line in lines if line for text in texts)
