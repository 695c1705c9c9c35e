"""The commits that changed the source files of a guilty operator."""

from collections.abc import Iterator, Sequence

from torchbisect.engine.bisect.causes import Operator, Suspect
from torchbisect.engine.bisect.commits.suspects import MOST_SUSPECTS, is_undone, suspect_of
from torchbisect.engine.history.file_history import CommitEdit, FileHistory


def find_kernel_suspects(
    operators: Sequence[Operator], history: FileHistory, page: str | None
) -> Iterator[list[Suspect]]:
    """Yield the suspects so far, after each file.

    Best first: a title that names the operator, and then a commit that changes few files.
    """
    words = {operator.name.rpartition(".")[2].strip("_").lower() for operator in operators}
    words |= {word.removesuffix("_backward") for word in words}
    edits: dict[CommitEdit, None] = {}
    for file in dict.fromkeys(file for operator in operators for file in operator.files):
        edits |= dict.fromkeys(history.source_edits(file))
        found = [suspect_of(e, history, page) for e in sorted(edits, key=lambda e: e.files or 0)]
        for suspect in found:
            suspect.changed_kernels = True
        ranks = {
            each.commit: (is_undone(each, found), not any(w in each.title.lower() for w in words))
            for each in found
        }
        yield sorted(found, key=lambda each: ranks[each.commit])[:MOST_SUSPECTS]
