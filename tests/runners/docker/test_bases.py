"""The base images that torchbisect builds. The slim base image stands in for their parents."""

import subprocess

import pytest

from tests.support.commands import cli_json, only
from tests.support.docker import BASE_IMAGE
from tests.support.wheels import torch_wheel
from torchbisect import matrix

pytestmark = [pytest.mark.docker, pytest.mark.own_cache]


@pytest.fixture
def parent(image_prefix, tmp_path, monkeypatch):
    """Makes a parent image from a shell script, and gives its tag."""
    monkeypatch.delenv("TORCHBISECT_BASE_IMAGE")
    monkeypatch.setenv("TORCHBISECT_CPU_IMAGE", BASE_IMAGE)

    def make(name, commands):
        tag = f"{image_prefix}-parents/base:{name}"
        dockerfile = f"FROM {BASE_IMAGE}\nRUN {commands}\n"
        subprocess.run(["docker", "build", "-qt", tag, "-"], input=dockerfile.encode(), check=True)
        return tag

    return make


def test_nvidias_compatibility_libraries_are_removed_and_a_relocated_python_keeps_its_library(
    parent, empty_index, script, monkeypatch
):
    """The Python is placed and linked as base.Dockerfile does with the one that uv fetches."""
    home = "/opt/python/cpython"
    tag = parent(
        "13.4.1",
        "cd /usr/local && mkdir -p cuda-13.4/compat cuda-13.4/lib64 && ln -s cuda-13.4 cuda"
        f" && touch cuda/compat/libcuda.so.1 && mkdir -p {home}/bin {home}/lib"
        f" && cp -r /usr/lib/python3* {home}/lib && cp -P /usr/bin/python3* {home}/bin"
        f" && ln -s {home}/bin/python3.* /usr/local/bin/python3",
    )
    monkeypatch.setenv("TORCHBISECT_CUDA_IMAGE", tag.replace("13.4.1", "{cuda}"))
    empty_index.add(torch_wheel("2.15.0", cuda="13.4"))
    path = script("""
        import os
        print(*os.listdir("/usr/local/cuda"))
        print(os.path.realpath(os.__file__))
        print(open("/var/log/apt-get").read().splitlines()[-1])
    """)
    result = only(matrix(path, torch="2.15"))
    assert result.outcome == "pass", result.reason
    in_cuda, library, installed = result.log.splitlines()
    assert in_cuda == "lib64"
    assert library.startswith(f"{home}/lib/python3")
    assert {"install", "g++", "python3-dev"} <= {*installed.split()}


def test_a_variant_whose_image_cannot_be_pulled_is_built_on_the_cpus_parent(
    parent, pytorch, script, monkeypatch
):
    registry = pytorch.url.removeprefix("http://")
    monkeypatch.setenv("TORCHBISECT_CUDA_IMAGE", f"{registry}/cuda:{{cuda}}")
    monkeypatch.setenv("TORCHBISECT_VARIANT", "cu139")
    pytorch.add("", "cu139", torch_wheel("2.15.0+cu139"))
    answer = cli_json("matrix", script(), "--torch", "2.15")
    assert answer["cells"][0]["outcome"] == "pass"
    (notice,) = answer["notices"]
    assert notice.startswith(f"Building on {BASE_IMAGE}, since the image {registry}/cuda:13.9.0")
