"""The connection to the Docker engine."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import docker
import requests
from docker.errors import APIError, DockerException, ImageNotFound, NotFound

from runners.common.errors import SetupError, root_cause_text

IMAGE_LABEL = "torchbisect.image"  # on a volume: the image that it belongs to
ANSWER_SECONDS = 5
CALL_SECONDS = 600  # removing or committing a layer of several gigabytes takes a while


def client() -> docker.DockerClient:
    return _connect(os.environ.get("DOCKER_HOST"))


@cache
def _connect(_address: str | None) -> docker.DockerClient:
    try:
        connection = docker.from_env(timeout=ANSWER_SECONDS, max_pool_size=64)
    except (DockerException, OSError) as error:
        raise SetupError(f"no Docker engine answers ({root_cause_text(error)})") from None
    connection.api.timeout = CALL_SECONDS
    atexit.register(connection.close)
    return connection


@contextmanager
def explaining_engine_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise SetupError(
            f"the Docker engine reports an error: {error.explanation or error}"
        ) from None
    except (DockerException, requests.RequestException) as error:
        raise SetupError(
            f"the Docker engine stopped responding: {root_cause_text(error)}"
        ) from None


def has_image(tag: str) -> bool:
    with explaining_engine_errors():
        try:
            client().images.get(tag)
        except ImageNotFound:
            return False
        return True


def remove_image(tag: str) -> bool:
    """Remove an image with all its tags. Returns False if it is in use or the engine is down."""
    try:
        with explaining_engine_errors():
            others = {*(client().images.get(tag).tags if has_image(tag) else ())} - {tag}
            for name in [*others, tag]:
                if has_image(name):
                    client().images.remove(name)
            for name in [*others, tag]:
                for volume in client().volumes.list(filters={"label": f"{IMAGE_LABEL}={name}"}):
                    volume.remove()
    except SetupError:
        return False
    return True


def remove_volume(name: str) -> bool:
    """Returns False if it is in use or the engine is down."""
    try:
        with explaining_engine_errors(), suppress(NotFound):
            client().api.remove_volume(name)
    except SetupError:
        return False
    return True
