"""Tests marked `docker` run on the real engine and the local base image."""

import os

import pytest

from runners.common.errors import SetupError
from runners.docker import engine
from runners.docker.containers import LABEL

BASE_IMAGE = "torchbisect/local-base"


def pytest_addoption(parser):
    parser.addoption(
        "--require-docker", action="store_true", help="fail where a Docker test would skip"
    )


@pytest.fixture(scope="session")
def image_prefix(request):
    """A name of this process's own, so that its images can be told apart and removed."""
    try:
        lack = None if engine.has_image(BASE_IMAGE) else "no base image: run ./nox -s local_base"
    except SetupError as error:
        lack = str(error)
    if lack:
        (pytest.fail if request.config.getoption("--require-docker") else pytest.skip)(
            f"Docker: {lack}"
        )
    prefix = f"torchbisect-test-{os.getpid()}"
    yield prefix
    for repository in ("environment", "torch", "libraries", "base"):
        for image in engine.client().images.list(f"{prefix}*/{repository}"):
            for tag in image.tags:
                engine.remove_image(tag)


@pytest.fixture(autouse=True)
def _on_docker(request, _isolated, monkeypatch):
    if not request.node.get_closest_marker("docker"):
        yield
        return
    prefix = request.getfixturevalue("image_prefix")
    monkeypatch.setenv("TORCHBISECT_IMAGE_PREFIX", prefix)
    monkeypatch.setenv("TORCHBISECT_BASE_IMAGE", BASE_IMAGE)
    monkeypatch.setenv("TORCHBISECT_RUNNER", "docker")
    yield
    assert containers(prefix) == [], "a container was left behind"


def containers(prefix):
    listed = engine.client().api.containers(all=True, filters={"label": LABEL})
    return [container for container in listed if container["Image"].startswith(prefix)]
