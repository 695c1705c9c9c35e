"""Remove the containers whose owning process has died."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from docker.errors import APIError

from torchbisect.runners.common.locks import Locks
from torchbisect.runners.docker import engine
from torchbisect.runners.environments.cache import CONTAINER_LOCKS

LABEL = "torchbisect.run"  # its value names a lock that the owning process holds while it lives
_ABANDONED_AFTER = timedelta(minutes=10)


def remove_abandoned_containers(locks: Locks) -> None:
    """If the owner uses another cache, its lock is not visible, so the container's age decides."""
    free = set(filter(locks.is_abandoned, locks.names(CONTAINER_LOCKS)))
    with engine.explaining_engine_errors():
        api = engine.client().api
        for container in api.containers(all=True, filters={"label": LABEL}):
            lock = container["Labels"][LABEL]
            with suppress(APIError):  # another process is removing it
                if locks.exists(lock):
                    is_abandoned = locks.is_abandoned(lock)
                else:
                    is_abandoned = _long_idle(api.inspect_container(container["Id"]))
                if is_abandoned:
                    free.discard(lock)
                    api.remove_container(container["Id"], force=True, v=True)
                    free.add(lock)
    for lock in filter(locks.exists, free):  # an owner may have died before it made its container
        locks.remove_if_free(lock)


def _long_idle(container: dict[str, Any]) -> bool:
    moments = (container["Created"], container["State"]["FinishedAt"])
    idle = datetime.now(UTC) - max(map(datetime.fromisoformat, moments))
    return not container["State"]["Running"] and idle > _ABANDONED_AFTER
