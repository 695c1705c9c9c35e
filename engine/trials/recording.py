"""Keep an answer while it grows, so that no way of stopping loses what was found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.locks import Locks
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings


@contextmanager
def within_time_limit(session: Session, answer: Answer) -> Iterator[None]:
    """End the block, with no error, when the command's time is up."""
    with session.budget.up_to():
        yield
    if session.budget.ran_out:
        answer.stop(Stop.TIME_LIMIT)


@contextmanager
def recording(session: Session, answer: Answer, save: Callable[[], None]) -> Iterator[None]:
    """Save the answer before the block, and again with the way in which the block ended.

    The block fills the answer in place. A lock is held meanwhile, which a kill leaves behind.
    """
    locks, name = _locks(session.pipeline.settings), str(answer.id)
    with locks.hold(name, shared=True):
        answer.status = "running"
        save()
        try:
            yield
            answer.status = "done"
            if answer.stopped is None:
                answer.resume = None
            elif session.budget.cut_a_part:
                answer.stopped = Stop.TIME_LIMIT
        except (CancelledError, KeyboardInterrupt) as error:
            is_out_of_time = isinstance(error, CancelledError) and session.budget.left == 0
            answer.stop(Stop.TIME_LIMIT if is_out_of_time else Stop.INTERRUPTED)
            raise
        except BaseException:
            answer.status = "failed"
            raise
        finally:
            save()
            locks.discard(name)
            if answer.status != "failed":
                session.found(answer)


def note_if_killed(answer: Answer, settings: Settings) -> None:
    """Correct a stored answer that says it is running, though its process here is gone."""
    if answer.status == "running" and _locks(settings).is_abandoned(str(answer.id)):
        answer.stop(Stop.KILLED)


def _locks(settings: Settings) -> Locks:
    return Locks(settings.home / "running", Progress())
