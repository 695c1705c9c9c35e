"""Tests marked `docker` run on the real engine and the local base image.

Only the acceptance tests get all of that image. The others get what `slim_image.py` takes from it.
"""

import fcntl
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from docker.errors import APIError

from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.docker import engine
from torchbisect.runners.docker.containers import LABEL

FULL_IMAGE = "torchbisect/local-base"
BASE_IMAGE = "torchbisect/local-base:tests"
_LOCK = Path(__file__).parents[2] / ".nox" / "base-image.lock"  # .ci/run holds it for debootstrap
_RECIPE = Path(__file__).with_name("slim_image.py").read_text()


def pytest_addoption(parser):
    parser.addoption(
        "--require-docker", action="store_true", help="fail where a Docker test would skip"
    )


@contextmanager
def _base_image_lock():
    _LOCK.parent.mkdir(exist_ok=True)
    with _LOCK.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _make_slim_image():
    images = engine.client().images
    recipe = content_hash(images.get(FULL_IMAGE).id, _RECIPE)
    if engine.has_image(BASE_IMAGE) and images.get(BASE_IMAGE).labels.get("recipe") == recipe:
        return
    run = ["docker", "run", "--rm", "--network=none", "--log-driver=none", FULL_IMAGE]
    changes = [f"ENV {each}" for each in images.get(FULL_IMAGE).attrs["Config"]["Env"]]
    flags = [f"--change={each}" for each in [*changes, f"LABEL recipe={recipe}"]]
    files = subprocess.check_output([*run, "python3", "-c", _RECIPE])
    subprocess.run(["docker", "import", *flags, "-", BASE_IMAGE], input=files, check=True)


@pytest.fixture(scope="session")
def image_prefix(request):
    """A name of this process's own, so that its images can be told apart and removed."""
    try:
        with _base_image_lock():
            lack = None if engine.has_image(FULL_IMAGE) else "no base image: ./nox -s local_base"
            if not lack:
                _make_slim_image()
    except SetupError as error:
        lack = str(error)
    if lack:
        (pytest.fail if request.config.getoption("--require-docker") else pytest.skip)(
            f"Docker: {lack}"
        )
    prefix = f"torchbisect-test-{os.getpid()}"
    yield prefix
    for repository in ("environment", "torch", "libraries", "source", "base"):
        for image in engine.client().images.list(f"{prefix}*/{repository}"):
            for tag in filter(engine.has_image, image.tags):
                engine.client().images.remove(tag)
    for volume in engine.client().volumes.list(filters={"label": engine.IMAGE_LABEL}):
        if volume.attrs["Labels"][engine.IMAGE_LABEL].startswith((prefix, BASE_IMAGE)):
            with suppress(APIError):  # another worker is using it
                volume.remove()


@pytest.fixture(autouse=True)
def _on_docker(request, _isolated, monkeypatch, tmp_path):
    if not request.node.get_closest_marker("docker"):
        yield
        return
    prefix = request.getfixturevalue("image_prefix")
    monkeypatch.setenv("TORCHBISECT_IMAGE_PREFIX", prefix)
    is_slow = request.node.path.parent.name == "acceptance"
    monkeypatch.setenv("TORCHBISECT_BASE_IMAGE", FULL_IMAGE if is_slow else BASE_IMAGE)
    monkeypatch.setenv("TORCHBISECT_RUNNER", "docker")
    yield
    assert containers(prefix) == [], "a container was left behind"
    # The volumes of images go with `image_prefix`, but that of ccache belongs to no image.
    volumes = "*" if is_slow else "torchbisect-ccache-*"
    for record in tmp_path.glob(f"cache/volumes/{volumes}.json"):
        with suppress(APIError):
            engine.client().api.remove_volume(record.stem)


def containers(prefix):
    listed = engine.client().api.containers(all=True, filters={"label": LABEL})
    return [container for container in listed if container["Image"].startswith(prefix)]
