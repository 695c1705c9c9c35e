"""A service on a home folder of made-up results."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from benchmarks._harness import TORCHBISECT
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings

TOKEN = "a-token-of-the-benchmarks"


def open_store(home: Path) -> Store:
    return Store(load_settings().model_copy(update={"home": home, "database_url": None}))


def variables_for(home: Path) -> dict[str, str]:
    settings = {"HOME": str(home), "WATCH": "off", "DATABASE_URL": "", "PRIVATE": "off"}
    settings |= {"TOKEN": TOKEN, "LOG_DAYS": "0"}
    return os.environ | {f"TORCHBISECT_{name}": value for name, value in settings.items()}


@contextmanager
def serving(home: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [*TORCHBISECT, "serve", "--port", str(port)]
    with subprocess.Popen(command, env=variables_for(home), stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/healthz", timeout=60)
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
