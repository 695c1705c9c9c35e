"""One answer that is made of several bisections: of packages, or of a suite's tests."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.store.store import Store
from torchbisect.runners.repro.repro import Repro

_OWN = {"id", "status", "started", "repro", "source", "command", "conditions_hash", "changes"}
_OWN |= {"notes", "packages", "package_runs", "fix_command"}


@contextmanager
def recording(store: Store, repro: Repro, bisection: Bisection) -> Iterator[None]:
    """Store the bisection before the block, and again with the way in which the block ended."""
    store.bisections.save(repro, bisection.to_json())
    try:
        yield
        bisection.status = "done"
    except BaseException as error:
        bisection.status = "failed" if isinstance(error, Exception) else "cancelled"
        bisection.summary = str(error)
        raise
    finally:
        store.bisections.save(repro, bisection.to_json())


def combine(whole: Bisection, parts: Sequence[Bisection]) -> None:
    """It gets the changes and notes of all parts, and all else from the first with a change."""
    for first in sorted(parts, key=lambda part: not part.changes)[:1]:
        for name in Bisection.model_fields.keys() - _OWN:
            setattr(whole, name, getattr(first, name))
    for part in parts:
        about = {"package": part.package, "repro": part.repro}
        whole.changes += [change.model_copy(update=about) for change in part.changes]
        whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.notes += [f"{part.repro}, by {part.package}: {part.summary}"] * (not part.changes)
