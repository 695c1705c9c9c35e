import threading

import pytest

from tests.support.commands import wait_until
from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.parallel import in_parallel
from torchbisect.runners.common.progress import Progress


def until_cancelled(progress, started, stopped):
    started.set()
    try:
        wait_until(progress.stop_if_cancelled, 20)
    except CancelledError:
        stopped.append(True)
        raise


def test_an_error_stops_the_other_threads_and_their_threads_but_not_the_caller():
    progress, started, stopped = Progress(), threading.Event(), []

    def work(fails):
        if fails:
            started.wait(20)
            raise ValueError("this one")
        in_parallel(lambda _: until_cancelled(progress, started, stopped), [0], 1, progress)

    with pytest.raises(ValueError, match="this one"):
        in_parallel(work, [False, True], 2, progress)
    assert stopped == [True]
    assert in_parallel(lambda n: progress.stop_if_cancelled() or n, [1, 2], 2, progress) == [1, 2]


def test_cancelling_the_caller_stops_its_threads():
    progress, stopped = Progress(), []
    with pytest.raises(CancelledError):
        in_parallel(
            lambda _: until_cancelled(progress, progress.cancelled, stopped), [0], 1, progress
        )
    assert stopped == [True]
