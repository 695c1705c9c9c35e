"""The checks that a request meets before anything reads it: its host, its token and its size."""

import ipaddress
import os
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runners.errors import BadInputError
from runners.locks import Locks
from runners.progress import Progress
from runners.settings import Settings
from runners.stored import write_whole
from service.api.errors import error_response

_READS = ("GET", "HEAD", "OPTIONS")
_NEVER_PRIVATE = ("/healthz", "/openapi.json", "/docs")


def load_token(settings: Settings) -> str:
    """The setting, or else the one in the home folder, which is made at the first start."""
    if settings.token:
        token, origin = settings.token.get_secret_value().strip(), "TORCHBISECT_TOKEN"
    else:
        path = settings.home / "token"
        with Locks(settings.home, Progress()).hold("token"):
            if not path.exists():
                write_whole(path, f"{secrets.token_urlsafe(32)}\n".encode())  # for its owner alone
        token, origin = os.fsdecode(path.read_bytes()).strip(), str(path)
    if not (token and token.isascii() and token.isprintable()):
        raise BadInputError(f"{origin} must hold a token of printable ASCII characters")
    return token


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Hosts:
    """A page of another site can reach us only under a name of its own, by DNS rebinding."""

    bound: str
    names: frozenset[str]  # the operator's

    @classmethod
    def of(cls, settings: Settings, bound: str) -> "Hosts":
        public = urlsplit(settings.public_url or "").hostname
        names = (name.lower() for name in (*settings.allowed_hosts, public) if name)
        return cls(bound.lower(), frozenset(names))

    @property
    def is_loopback(self) -> bool:
        """Not if a name is allowed, for then a proxy may bring others in."""
        return all(map(_is_loopback, (self.bound, *self.names)))

    def allows(self, header: str) -> bool:
        try:
            host = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if "@" in header or _is_loopback(host) or host in self.names:
            return "@" not in header
        is_ours = bool(_address(host)) or host in (self.bound, socket.gethostname().lower())
        return is_ours and not _is_loopback(self.bound)


class Door:
    def __init__(self, app: ASGIApp, settings: Settings, hosts: Hosts, token: str) -> None:
        self._app = app
        self._settings = settings
        self._hosts = hosts
        self._token = token.encode()
        self._too_large = f"the body is over the limit of {int(settings.max_body)} bytes"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refusal(scope, receive, send)
            return
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._settings.max_body:
                raise HTTPException(413, self._too_large)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":  # a log must never be taken for a page
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        await self._app(scope, counted, marked)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._hosts.allows(headers.get("host", "")):
            return error_response(400, "this host is not in TORCHBISECT_ALLOWED_HOSTS", "Host")
        is_open = scope["path"] in _NEVER_PRIVATE or not self._settings.private
        if not (scope["method"] in _READS and is_open) and not self._has_token(headers):
            message = "this needs the header `Authorization: Bearer TOKEN`, with the right token"
            return error_response(401, message, "Authorization", {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._settings.max_body:
            return error_response(413, self._too_large, "body")
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), self._token)
        return is_right and scheme.lower() == "bearer"
