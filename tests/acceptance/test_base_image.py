"""base.Dockerfile and source.Dockerfile with the distribution's real packages."""

import pytest

from tests.support.docker import FULL_IMAGE
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.docker import engine
from torchbisect.runners.docker.dockerfile import build_image

pytestmark = pytest.mark.docker


@pytest.mark.parametrize(("name", "program"), [("base", "g++"), ("source", "ccache")])
def test_the_packages_of_a_dockerfile_install(image_prefix, name, program):
    def output_of(image, *command):
        return engine.client().containers.run(image, command, remove=True).decode()

    python = output_of(FULL_IMAGE, "python3", "--version").split()[1].rpartition(".")[0]
    tag, arguments = f"{image_prefix}/{name}:real", {"PARENT": FULL_IMAGE, "PYTHON": python}
    build_image(name, tag, arguments, Progress(), lambda _step: None, network=True)
    assert output_of(tag, program, "--version").startswith(program)
