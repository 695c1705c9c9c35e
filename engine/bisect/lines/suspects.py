"""The commits that wrote the guilty lines, each checked by a run where that is possible."""

import ast
from collections.abc import Iterator

from torchbisect.engine.bisect.causes import Suspect
from torchbisect.engine.bisect.commits.suspects import is_undone, suspect_of
from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.bisect.lines.line_history import LineHistory, Touch
from torchbisect.engine.bisect.lines.rung import LinesRung
from torchbisect.engine.history.file_history import FileHistory
from torchbisect.engine.history.git import merge_texts
from torchbisect.engine.search.subset import Effect
from torchbisect.engine.trials.side import Side

_MOST_CHECKED = 4
_MOST_FILES = 12  # of a larger commit, only the files of the guilty lines are used


def find_suspects(
    rung: LinesRung | None, guilty: tuple[Hunk, ...], history: FileHistory, page: str | None
) -> Iterator[list[Suspect]]:
    """Yield the suspects so far, best first. With a rung, they are checked by a run."""
    lines = LineHistory(guilty, history)
    found: list[tuple[Touch, Suspect]] = []

    def best_first() -> list[Suspect]:
        """Of equals the oldest comes first, since later commits only reworked its lines."""
        suspects = [suspect for _, suspect in found]
        found.sort(key=lambda each: (is_undone(each[1], suspects), -each[0].weight))
        suspects = [suspect for _, suspect in found]
        return sorted(suspects, key=lambda s: (not s.is_confirmed, s.revert_flips is False))

    for touch in lines.touches():
        found.insert(0, (touch, suspect := suspect_of(touch.edit, history, page)))
        suspect.wrote_lines = True
        yield best_first()
    if rung is None:
        return
    for touch, suspect in found[:_MOST_CHECKED]:
        suspect.revert_flips = _carry_over(rung, lines, touch, rung.pair.newer)
        if suspect.revert_flips is None:
            suspect.apply_flips = _carry_over(rung, lines, touch, rung.pair.newer.other)
        yield best_first()
        if suspect.is_confirmed:
            return


def _carry_over(rung: LinesRung, lines: LineHistory, touch: Touch, host: Side) -> bool | None:
    """Revert a commit on the newer build, or apply it to the older one.

    Returns whether that flips the repro. None if other commits conflict, or if the build breaks.
    """
    names = set(lines.history.changed(touch.edit))
    texts = {}
    for name in names if len(names) <= _MOST_FILES else touch.names:
        before, after = (source.text for source in lines.versions(touch.edit, name))
        base, wanted = (after, before) if host is rung.pair.newer else (before, after)
        now = rung.difference.source(name, host).text
        if wanted and now == base:
            texts[name] = wanted
        elif now and base and wanted and (merged := _merge(now, base, wanted)):
            texts[name] = merged
    if not touch.names & texts.keys():
        return None
    effect = rung.tester.try_files(host, texts)
    if effect is Effect.FLIP:
        return True
    is_whole = texts.keys() == names
    return False if effect is Effect.SAME and is_whole else None


def _merge(*texts: str) -> str | None:
    """If they conflict, they are merged again in one layout, in case a commit only reformatted."""
    if merged := merge_texts(*texts):
        return merged
    trees = [tree for text in texts if (tree := syntax.parse(text))]
    return (
        merge_texts(*(f"{ast.unparse(t)}\n" for t in trees)) if len(trees) == len(texts) else None
    )
