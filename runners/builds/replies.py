"""Read an HTTP reply, and say what is wrong with one that cannot be used."""

import re
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests
import urllib3
from bs4 import BeautifulSoup

from torchbisect.runners.builds.backoff import NoAnswerError, NoConnectionError, RequestError
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.common.errors import UnreachableError, root_cause_text
from torchbisect.runners.failures.noise import printable

LEAST_BYTES_PER_SECOND = 1000
_TOO_MANY_REQUESTS = 429


def shown(url: str) -> str:
    """The URL for a message. A login or a query may hold a secret, so both are left out."""
    return urlsplit(without_password(url))._replace(query="", fragment="").geturl()


def status_text(url: str, response: requests.Response) -> str:
    return f"{shown(url)} answers {response.status_code} {printable(response.reason or '')[:60]}"


def silence(url: str, seconds: float) -> NoAnswerError:
    return NoAnswerError(f"{shown(url)} does not answer: nothing came for {seconds:g} s")


def cut_off(url: str) -> RequestError:
    return RequestError(f"{shown(url)} answers with an incomplete body: the reply is cut off")


def page_text(page: bytes) -> str:
    """The words that a browser would show of the start of a page."""
    with warnings.catch_warnings(action="ignore"):
        text = BeautifulSoup(page[:100_000], "html.parser").get_text(" ")
    return " ".join(printable(text).split())


def wrong_page(url: str, page: bytes, wanted: str) -> UnreachableError:
    """For a reply with status 200 that is a maintenance notice, a login form or the like."""
    text = page_text(page)
    what = f'a web page that says "{text[:100]}"' if text else "an empty page"
    return UnreachableError(f"{shown(url)} answers with {what}, and not with {wanted}")


def is_s3_denial(response: requests.Response) -> bool:
    """S3 answers like this for a key that does not exist, and for one that is private."""
    return response.status_code == 403 and b"<Code>AccessDenied</Code>" in response.content


def require_answer(url: str, response: requests.Response) -> None:
    """Raise RequestError for a status that may pass, and UnreachableError for a missing login."""
    if response.status_code in (408, _TOO_MANY_REQUESTS) or response.status_code >= 500:
        seconds = retry_after(response)
        asks = f", and asks for a pause of {seconds:.0f} s" if seconds else ""
        raise RequestError(status_text(url, response) + asks, retry_after=seconds)
    if response.status_code in (401, 407):
        raise UnreachableError(status_text(url, response))


def retry_after(response: requests.Response) -> float | None:
    """The header gives seconds or a date. One that cannot be read is ignored."""
    with suppress(KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    return None


def chunks(url: str, response: requests.Response, seconds: float) -> Iterator[bytes]:
    """Yield the body. After `seconds`, a reply that only trickles in counts as no answer."""
    started, size = time.monotonic(), 0
    while chunk := response.raw.read1(1 << 20, decode_content=True):
        size += len(chunk)
        if (time.monotonic() - started - seconds) * LEAST_BYTES_PER_SECOND > size:
            raise NoAnswerError(f"{shown(url)} answers too slowly: under 1 kB a second")
        yield chunk


def require_whole_page(url: str, response: requests.Response, page: bytes) -> None:
    """A reply that states no length ends with its connection, so only its text shows a cut."""
    if {"content-length", "transfer-encoding"} & set(map(str.lower, response.headers)):
        return
    is_open = re.search(rb"(?i)<html\b", page) and not re.search(rb"(?i)</html>", page)
    if is_open or page.rfind(b"<") > page.rfind(b">") >= 0:
        raise cut_off(url)


@contextmanager
def explaining_http_errors(url: str, seconds: float) -> Iterator[None]:
    """Turn the errors of requests and urllib3 into a RequestError."""
    try:
        yield
    except (requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError):
        raise silence(url, seconds) from None
    except urllib3.exceptions.HTTPError:  # only reading a body raises these
        raise cut_off(url) from None
    except requests.RequestException as error:
        cause = root_cause_text(error)
        if error.args and isinstance(error.args[0], urllib3.exceptions.ProtocolError):
            raise RequestError(f"{shown(url)} does not answer: {cause}") from None
        raise NoConnectionError(f"cannot reach {shown(url)}: {cause}") from None
