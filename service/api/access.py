"""Check each request's host, token and size before any route reads it."""

import ipaddress
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from torchbisect.runners.common.settings import Settings
from torchbisect.service.api.credentials import COOKIE, Credentials
from torchbisect.service.api.errors import error_response

_READS = ("GET", "HEAD", "OPTIONS")
_NEVER_PRIVATE = ("/healthz", "/openapi.json", "/docs", "/static/")
_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics", "/openapi.json", "/docs")
# Swagger UI's style sheet holds its icons as `data:` images.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
Refuse = Callable[[Request, int, str], Response]


def is_page(path: str) -> bool:
    return not path.startswith(_FOR_PROGRAMS)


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
    """The allowed `Host` headers. They stop DNS rebinding, which needs an attacker's own name."""

    bound: str
    names: frozenset[str]  # the names that the operator allows

    @classmethod
    def of(cls, settings: Settings, bound: str) -> "Hosts":
        public = urlsplit(settings.public_url or "").hostname
        names = (name.lower() for name in (*settings.allowed_hosts, public) if name)
        return cls(bound.lower(), frozenset(names))

    def allows(self, header: str) -> bool:
        try:
            host = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if "@" in header or _is_loopback(host) or host in self.names:
            return "@" not in header
        is_ours = bool(_address(host)) or host in (self.bound, socket.gethostname().lower())
        return is_ours and not _is_loopback(self.bound)


class AccessMiddleware:
    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        hosts: Hosts,
        credentials: Credentials,
        refuse: Refuse,
    ) -> None:
        """`refuse` renders the error page for a browser."""
        self._app = app
        self._settings = settings
        self._hosts = hosts
        self._credentials = credentials
        self._refuse = refuse
        self._too_large = f"the body is over the limit of {int(settings.max_body)} bytes"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        size = 0

        async def receive_limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._settings.max_body:
                raise HTTPException(413, self._too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # So that a browser never renders a log as HTML.
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
                headers["Content-Security-Policy"] = _POLICY
            await send(message)

        await (refusal or self._app)(scope, receive_limited, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        if not self._hosts.allows(headers.get("host", "")):
            return error_response(400, "this host is not in TORCHBISECT_ALLOWED_HOSTS", "Host")

        def refuse(status: int, message: str, field: str) -> Response:
            if is_page(path):
                return self._refuse(request, status, message)
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return error_response(status, message, field, challenge)

        scheme, _, given = headers.get("authorization", "").partition(" ")
        has_token = self._credentials.is_token(given) and scheme.lower() == "bearer"
        is_read = request.method in _READS
        has_cookie = self._credentials.is_cookie(request.cookies.get(COOKIE, ""))
        request.state.signed_in = has_token or (has_cookie and (is_read or is_page(path)))
        is_open = is_read and (path.startswith(_NEVER_PRIVATE) or not self._settings.private)
        if not (is_open or request.state.signed_in or path == "/sign-in"):
            message = "this needs the header `Authorization: Bearer TOKEN`, with the right token"
            return refuse(401, message, "Authorization")
        if not (is_read or has_token or self._is_from_our_page(request)):
            return refuse(403, "this request did not come from a page of this service", "Origin")
        if int(headers.get("content-length", 0)) > self._settings.max_body:
            return refuse(413, self._too_large, "body")
        return None

    def _is_from_our_page(self, request: Request) -> bool:
        """Whether a request is same-origin. A browser sends the cookie from other ports and
        subdomains too, so the cookie alone does not show that.
        """
        headers = request.headers
        if site := headers.get("sec-fetch-site"):
            return site == "same-origin"
        ours = (headers["host"], urlsplit(self._settings.public_url or "").netloc)
        origin = headers.get("origin", "").partition("://")[2]
        return bool(origin) and origin in ours
