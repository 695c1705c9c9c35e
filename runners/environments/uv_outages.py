"""Recognise the failure of a host in what uv prints."""

import re
from collections.abc import Sequence

from runners.builds import replies
from runners.builds.backoff import RequestError
from runners.builds.web import Web
from runners.common.errors import UnreachableError

_URL = re.compile(r"https?://[^\s`)]*[^\s`):]")
_REQUEST_FAILED = re.compile(r"Failed to fetch|error decoding response body|network timeout")
_NO_ARCHIVE = re.compile(r"Failed to read from zip file|Invalid zip file|invalid package format")
_TIMED_OUT = re.compile(r"timed out|network timeout")


def wait_for_host(web: Web, uv_message: str, urls: Sequence[str]) -> bool:
    """Return whether a request of uv failed, and its host answers now.

    Raises UnreachableError if the host still fails. `urls` are those that uv was given.
    """
    url = _URL.search(uv_message)
    if not (url and _REQUEST_FAILED.search(uv_message)):
        if _NO_ARCHIVE.search(uv_message):  # the host may have sent a web page for a wheel
            for each in [url[0]] if url else urls:
                web.is_served(each)
        return False
    if _TIMED_OUT.search(uv_message):  # the host has had its time once, so it gets one more try
        web.backoff(url[0]).record_failure(url[0], RequestError(uv_message))
    return web.is_served(url[0])


def as_outage(web: Web, uv_message: str) -> UnreachableError | None:
    """Return the error for a request of uv that failed, or None if uv failed in another way."""
    if not (_REQUEST_FAILED.search(uv_message) and (found := _URL.search(uv_message))):
        return None
    url = found[0]
    if _TIMED_OUT.search(uv_message):
        failure: RequestError = replies.silence(url, 2 * web.seconds)
        web.backoff(url).record_failure(url, failure)
    elif status := re.search(r"HTTP status \w+ error \((.*?)\)", uv_message):
        failure = RequestError(f"{replies.shown(url)} answers {status[1]}")
    elif "response body" in uv_message:
        failure = replies.cut_off(url)
    else:
        cause = uv_message.rpartition(": ")[2]
        failure = RequestError(f"cannot fetch {replies.shown(url)}: {cause}")
    return web.outage(url, failure)


def packages_without_a_version(resolver_log: str) -> set[str]:
    """The packages of which uv found no version to try. Their pages may have been faulty."""
    return set(re.findall(r"No compatible version found for: ([a-z0-9][a-z0-9-]*)", resolver_log))


def unreadable_versions(resolver_log: str) -> set[tuple[str, str]]:
    """The name and version of each wheel that uv passed over because it could not read it."""
    return set(re.findall(r"`([\w.-]+)==([^`]+)` has (?:an )?invalid", resolver_log))
