"""The two long-running processes: the server, and a worker."""

import logging
import re
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import uvicorn

from torchbisect.engine.store.store import Store
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.settings import Settings
from torchbisect.service.api.access import Hosts
from torchbisect.service.api.credentials import Credentials
from torchbisect.service.api.tokens import load_token
from torchbisect.service.jobs.node import choose_queues, leave, running_node
from torchbisect.service.jobs.services import Services, make_services
from torchbisect.service.server.app import make_app

_log = logging.getLogger("torchbisect")


def serve(settings: Settings, host: str, port: int, *, with_worker: bool) -> None:
    listener, hosts = _listen(host, port), Hosts.of(settings, host)
    store = Store(settings)
    services = make_services(settings, store)
    credentials = Credentials(load_token(settings))
    app = make_app(services, hosts, credentials)
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=1)
    with _until_stopped(settings, store, choose_queues([]) if with_worker else [], services):
        name = f"[{host}]" if ":" in host else host
        where = "TORCHBISECT_TOKEN" if settings.token else settings.home / "token"
        url = f"http://{name}:{listener.getsockname()[1]}"
        _log.info("serving %s, with the token in %s", url, where)
        reachable = re.sub(r"//(0\.0\.0\.0|\[::]):", "//localhost:", url)
        start = (settings.public_url or reachable).rstrip("/")
        _log.info(
            "to sign in, once and within an hour: %s/sign-in?code=%s", start, credentials.new_code()
        )
        uvicorn.Server(config).run([listener])


def work(settings: Settings, requested: Sequence[str]) -> None:
    queues, store = choose_queues(requested), Store(settings)
    with _until_stopped(settings, store, queues):
        _log.info("taking %s jobs from %s", " and ".join(queues), store.engine.url)
        # A signal that the kernel gives to another thread is handled only when this one wakes.
        while True:
            time.sleep(0.5)


@contextmanager
def _until_stopped(
    settings: Settings, store: Store, queues: Sequence[str], services: Services | None = None
) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    _log.propagate = False
    with suppress(KeyboardInterrupt), running_node(settings, store, queues, services):
        yield
    _log.info("stopped. Unfinished jobs continue when a worker starts.")
    leave(0)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise BadInputError(f"cannot listen on {host}, port {port}: {error}") from None
    # Connections inherit TCP_NODELAY. Without it, each response on a reused connection waits 40 ms
    # for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
