"""Recognise the failure of a host in what uv prints, and run uv again when the host is back."""

import re
from collections.abc import Callable, Sequence

from torchbisect.runners.builds import replies
from torchbisect.runners.builds.backoff import RequestError
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.progress import Progress

_URL = re.compile(r"https?://[^\s`)]*[^\s`):]")
_REQUEST_FAILED = re.compile(r"Failed to fetch|error decoding response body|network timeout")
_NO_ARCHIVE = re.compile(r"Failed to read from zip file|Invalid zip file|invalid package format")
_TIMED_OUT = re.compile(r"timed out|network timeout")
_MOST_FAILED_URLS = 4


class UvError(SetupError):
    """uv's error message, on one line."""


def run_until_fetched(
    run: Callable[[int], str], web: Web, progress: Progress, wheels: Sequence[str]
) -> str:
    """Call `run` with uv's number of retries. Raises UnreachableError if a host keeps failing.

    uv says little about a host that fails, and ignores `Retry-After`. So it first runs without
    retries. If a request fails, that URL is asked for here, which waits for the host or says what
    is wrong with it. Then uv runs again, until one URL has failed twice.
    """
    failed: list[str] = []
    retries = 0
    while True:
        try:
            return run(retries)
        except UvError as error:
            message = str(error)
            found = _URL.search(message)
            if not (found and _REQUEST_FAILED.search(message)):
                if _NO_ARCHIVE.search(message):  # a host may have sent a web page for a wheel
                    for each in [found[0]] if found else wheels:
                        web.is_served(each)
                raise
            url, failure = found[0], _failure(message, found[0], web.seconds)
            is_silent = bool(_TIMED_OUT.search(message))
            if url in failed or len(failed) == _MOST_FAILED_URLS:
                if is_silent:
                    web.backoff(url).record_failure(url, failure)
                raise web.outage(url, failure) from None
            if is_silent:  # the host has had its time once, so it is asked only once here
                progress.say(f"{failure}. Trying again.")
                web.backoff(url).record_failure(url, RequestError(message))
            if not web.is_served(url):
                raise
            failed.append(url)
            retries = 0 if is_silent else 2


def _failure(uv_message: str, url: str, seconds: float) -> RequestError:
    if _TIMED_OUT.search(uv_message):
        return replies.silence(url, seconds)
    if status := re.search(r"HTTP status \w+ error \((.*?)\)", uv_message):
        return RequestError(f"{replies.shown(url)} answers {status[1]}")
    if "response body" in uv_message:
        return replies.cut_off(url)
    return RequestError(f"cannot fetch {replies.shown(url)}: {uv_message.rpartition(': ')[2]}")
