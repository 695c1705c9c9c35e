"""The commits that wrote the guilty lines, each checked by reverting it where that is possible."""

from service.bisect.answer import Suspect
from service.bisect.commit import CommitRung
from service.bisect.lines.hunks import NEW, Hunk, SourceFile
from service.bisect.lines.line_history import LineHistory, Touch, Versions
from service.bisect.lines.rung import LinesRung
from service.history.git import merge_texts
from service.search.subset import Effect

_MOST_REVERTS = 4


def find_suspects(rung: LinesRung, guilty: tuple[Hunk, ...], commits: CommitRung) -> list[Suspect]:
    """Return the suspects, best first. Empty if the history has no files, as from GitHub's API."""
    tree, steps = commits.tree, commits.steps()
    if tree is None:
        return []

    def read(step: int, paths: set[str]) -> Versions:
        versions = tree.around(step, paths).items()
        return {
            path: (SourceFile.decode(old), SourceFile.decode(new)) for path, (old, new) in versions
        }

    suspects = []
    for touch in LineHistory(guilty, tree.python_files, read).touches(steps):
        suspects.append(suspect := commits.suspect(touch.step))
        suspect.wrote_lines = True
        is_settled = any(each.revert_flips for each in suspects)
        if len(steps) > 1 and len(suspects) <= _MOST_REVERTS and not is_settled:
            suspect.revert_flips = _revert(rung, touch, {hunk.path for hunk in guilty})
    return sorted(suspects, key=lambda each: (True, None, False).index(each.revert_flips))


def _revert(rung: LinesRung, touch: Touch, guilty_paths: set[str]) -> bool | None:
    """Revert a commit on the newer build, and return whether that flips the repro.

    Returns None if later commits conflict with the revert, or if the revert breaks the build.
    """
    texts = {}
    for path, (before, after) in touch.files.items():
        now = rung.difference.source(path, NEW).text
        if now and before.text and after.text:
            texts[path] = merge_texts(now, after.text, before.text)
    reverted = {path: text for path, text in texts.items() if text is not None}
    if not guilty_paths & reverted.keys():
        return None
    effect = rung.tester.try_files(NEW, reverted)
    is_whole = reverted.keys() == touch.files.keys()
    return True if effect is Effect.FLIP else False if effect is Effect.SAME and is_whole else None
