"""JSON messages between the warm supervisor and the server, optionally with a file descriptor."""

from __future__ import annotations

import json
import socket
from typing import Any

LENGTH_BYTES = 8


def transmit(line: socket.socket, message: dict[str, Any], *descriptors: int) -> None:
    data = json.dumps(message).encode()
    socket.send_fds(line, [len(data).to_bytes(LENGTH_BYTES, "big")], descriptors)
    line.sendall(data)


def receive(line: socket.socket) -> tuple[dict[str, Any], list[int]]:
    length, descriptors, _, _ = socket.recv_fds(line, LENGTH_BYTES, 1)
    if not length:
        raise EOFError
    size, data = int.from_bytes(length, "big"), b""
    while len(data) < size:
        part = line.recv(size - len(data))
        if not part:
            raise EOFError
        data += part
    return json.loads(data), descriptors
