"""Decide when to ask a server again after a request has failed."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from torchbisect.runners.common.progress import Progress

PAUSES: tuple[float, ...] = (0.2, 0.5, 1, 3, 9)  # seconds before each retry
RETRY_SECONDS = 32  # a retry that would end later than this after the first request is not sent
SKIP_SECONDS = 30  # for how long a host that does not answer is left alone
Value = TypeVar("Value")


class RequestError(Exception):
    """One request failed, and another may succeed. The text names the URL and the cause."""

    def __init__(self, text: str, *, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class NoAnswerError(RequestError):
    """The host took the request, and then sent nothing or next to nothing."""


class NoConnectionError(RequestError):
    pass


class Backoff:
    """The recent failures of one host.

    Requests wait for it through `PAUSES`, or for as long as it asks. Once that has not helped,
    each request is sent only once, until one succeeds. If the host is silent or has asked for a
    long pause, none is sent for a while. A host that never took a connection is probably blocked,
    so it gets no retry.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._has_connected = False
        self._last_failure: RequestError | None = None  # if no request has succeeded since
        self._failed_at = 0.0
        self._failed_urls: set[str] = set()
        self._is_announced = False

    @property
    def is_blocked(self) -> bool:
        return isinstance(self._last_failure, NoConnectionError) and not self._has_connected

    @property
    def skipped_for(self) -> RequestError | None:
        """The failure because of which no request should be sent now."""
        failure, seconds = self._last_failure, 0.0
        if self.is_blocked:
            seconds = math.inf
        elif isinstance(failure, NoConnectionError | NoAnswerError):
            seconds = SKIP_SECONDS
        elif failure:
            seconds = failure.retry_after or 0
        return failure if time.monotonic() < self._failed_at + seconds else None

    def send(self, url: str, request: Callable[[], Value]) -> Value:
        """Call `request` until it succeeds. Raises the last RequestError if it does not."""
        if failure := self.skipped_for:
            raise failure.with_traceback(None)
        is_known_to_fail = bool(self._last_failure) or url in self._failed_urls
        retrying = Retrying(
            retry=retry_if_exception_type(RequestError),
            wait=_pause,
            stop=lambda state: is_known_to_fail or self._should_stop(state),
            sleep=self._progress.sleep,
            before_sleep=self._announce,
            reraise=True,
        )
        try:
            value = retrying(request)
        except RequestError as error:
            self.record_failure(url, error)
            raise
        self.record_answer()
        self._failed_urls.discard(url)
        return value

    def record_answer(self) -> None:
        self._has_connected, self._last_failure = True, None

    def record_failure(self, url: str, error: RequestError) -> None:
        self._has_connected |= not isinstance(error, NoConnectionError)
        self._last_failure, self._failed_at = error, time.monotonic()
        self._failed_urls.add(url)

    def _should_stop(self, state: RetryCallState) -> bool:
        error, seconds = _error_of(state), state.seconds_since_start or 0
        self._has_connected |= not isinstance(error, NoConnectionError)
        one_request = (seconds - state.idle_for) / state.attempt_number
        is_too_late = seconds + state.upcoming_sleep + one_request > RETRY_SECONDS
        is_silent = isinstance(error, NoAnswerError) and state.attempt_number > 1
        is_last = state.attempt_number > len(PAUSES)
        return is_too_late or is_silent or is_last or not self._has_connected

    def _announce(self, state: RetryCallState) -> None:
        """Say what is being waited for, unless the wait is too short to notice."""
        is_long = (state.seconds_since_start or 0) + state.upcoming_sleep >= 1
        if is_long and not self._is_announced:
            self._is_announced = True
            self._progress.say(f"{_error_of(state)}. Trying again for up to {RETRY_SECONDS} s.")


def _error_of(state: RetryCallState) -> RequestError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, RequestError)
    return error


def _pause(state: RetryCallState) -> float:
    own = PAUSES[state.attempt_number - 1 : state.attempt_number]
    return max([*own, _error_of(state).retry_after or 0])
