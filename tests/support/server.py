"""A file server on loopback, with ranges, and a package index on top of it."""

import base64
import hashlib
import html
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

MAINTENANCE = b"""<!DOCTYPE html><html><head><title>Down for maintenance</title></head>
<body><p>We will be back soon. See our <a href="/status">status page</a>.</p></body></html>"""
# name -> status, headers and body. Four more faults are in `_Handler._misbehave`.
FAULTS = {
    "429": (429, {}, b"slow down"),
    "429 for an hour": (429, {"Retry-After": "3600"}, b"slow down"),
    "403": (403, {}, b"Forbidden"),
    "403 of S3": (403, {}, b"<Error><Code>AccessDenied</Code></Error>"),
    "500": (500, {}, b"oops"),
    "maintenance": (
        200,
        {"Content-Type": "text/html", "Cache-Control": "max-age=600"},
        MAINTENANCE,
    ),
}


class Server:
    """Serves `pages`, a dict from path to bytes, and lists each request in `requests`."""

    missing_status = 404

    def __init__(self):
        self.pages = {}
        self.requests = []
        self.ranges = True
        self.login = None
        self.headers = {}  # sent with every answer
        self.statuses = {}  # path -> statuses to answer with first, one for each request
        self.gates = {}  # path -> an Event that a download of the whole file waits for
        self.outages = {}  # part of a path -> a name in FAULTS, for as long as it is set
        self.stopped = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # clients hang up once they have enough
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.stopped.set()
        for gate in self.gates.values():
            gate.set()
        self._http.shutdown()
        self._http.server_close()

    def refusal(self, path, headers):
        """The status with which to turn a request down, if any."""
        if self.login:
            token = base64.b64encode(self.login.encode()).decode()
            if headers.get("Authorization") != f"Basic {token}":
                return 401
        if self.statuses.get(path):
            return self.statuses[path].pop(0)
        return None if path in self.pages else self.missing_status

    def downloads(self, part):
        """How often a file with this in its name was fetched whole."""
        return sum(
            part in path and how == "GET" and path.endswith(".whl") for how, path in self.requests
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server.owner
        wanted = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        server.requests.append(("RANGE" if wanted else self.command, self.path))
        for part, fault in list(server.outages.items()):
            if part in self.path:
                return self._misbehave(fault, server.pages.get(self.path, MAINTENANCE))
        if status := server.refusal(self.path, self.headers):
            return self._send(status, b"<Error><Code>AccessDenied</Code></Error>")
        data = server.pages[self.path]
        if wanted:
            start = int(wanted[1])
            part = data[start : int(wanted[2]) + 1 if wanted[2] else None]
            return self._send(206, part, f"bytes {start}-{start + len(part) - 1}/{len(data)}")
        if self.command == "GET" and self.path in server.gates:
            server.gates[self.path].wait(60)
        return self._send(200, data)

    do_HEAD = do_GET  # noqa: N815 - the name is http.server's

    def _misbehave(self, fault, data):
        is_partial = fault in ("cut off", "stall")
        if fault == "nothing":
            self.server.owner.stopped.wait(120)
        elif fault != "hang up":
            status, headers, body = (200, {}, data) if is_partial else FAULTS[fault]
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html"} | headers).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body[: len(body) // 2] if is_partial else body)
            if fault == "stall":
                self.server.owner.stopped.wait(120)

    def _send(self, status, data, content_range=None):
        self.send_response(status)
        is_page = self.path.endswith(("/", ".html"))
        self.send_header("Content-Type", "text/html" if is_page else "application/octet-stream")
        self.send_header("Content-Length", str(len(data)))
        if self.server.owner.ranges:
            self.send_header("Accept-Ranges", "bytes")
        for name, value in self.server.owner.headers.items():
            self.send_header(name, value)
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Index(Server):
    def __init__(self):
        super().__init__()
        self.simple = f"{self.url}/simple"

    def add(self, file, *, yanked=False, requires_python=None, uploaded=None):
        """Publish what `wheels.wheel` or `wheels.source_package` made. Returns its path."""
        filename, data = file
        path = f"/files/{filename.replace('+', '%2B')}"
        self.pages[path] = data
        attributes = f'href="{path}#sha256={hashlib.sha256(data).hexdigest()}"'
        attributes += ' data-yanked=""' if yanked else ""
        attributes += (
            f' data-requires-python="{html.escape(requires_python)}"' if requires_python else ""
        )
        attributes += f' data-upload-time="{uploaded}T12:00:00Z"' if uploaded else ""
        page = f"/simple/{canonicalize_name(filename.partition('-')[0])}/"
        link = f"<a {attributes}>{filename}</a><br/>\n".encode()
        self.pages[page] = self.pages.get(page, b"<!DOCTYPE html>\n") + link
        return path
