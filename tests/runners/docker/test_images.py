import gc
import os

import pytest

from tests.support.commands import cli, cli_json, only, outcomes
from tests.support.docker import BASE_IMAGE
from tests.support.wheels import torch_wheel, wheel
from torchbisect import matrix
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.docker import engine
from torchbisect.runners.pipeline.cache import open_cache

MB = 10**6


@pytest.fixture
def prefix(image_prefix, request, monkeypatch):
    """For a test that must not meet the images of others."""
    own = f"{image_prefix}-{abs(hash(request.node.name))}"
    monkeypatch.setenv("TORCHBISECT_IMAGE_PREFIX", own)
    return own


@pytest.fixture
def cuda_index(empty_index):
    empty_index.add(wheel("nvidia-cublas-cu12", "12.8", {"nvidia/cublas.so": os.urandom(4 * MB)}))
    for version in ("2.8.0", "2.9.1"):
        facts = {"reports": f"{version}+cu128", "cuda": "12.8", "requires": ["nvidia-cublas-cu12"]}
        empty_index.add(torch_wheel(version, files={"torch/lib.so": os.urandom(4 * MB)}, **facts))
    return empty_index


def tags(prefix):
    return sorted(tag for image in engine.client().images.list(f"{prefix}/*") for tag in image.tags)


@pytest.mark.docker
@pytest.mark.real_uv
@pytest.mark.own_cache
def test_builds_share_their_libraries_and_are_evicted_as_the_budget_says(
    cuda_index, script, prefix
):
    path = script(
        "import os, torch; assert os.path.exists(torch.__path__[0] + '/../nvidia/cublas.so')"
    )
    assert outcomes(matrix(path, torch="2.8", runner="venv")) == ["pass"]
    assert len(cli_json("images", "--torch", "all")["images"]) == 2
    (cell,) = matrix(path, torch="2.8").cells
    assert cell.result.outcome == "pass"
    assert not cell.cached
    assert cuda_index.downloads("nvidia") == 1
    assert cuda_index.downloads("torch") == 2
    base, old, new = (
        engine.client().images.get(tag).attrs["RootFS"]["Layers"]
        for tag in (BASE_IMAGE, f"{prefix}/torch:2.8.0-cu128", f"{prefix}/torch:2.9.1-cu128")
    )
    assert len(set(old) & set(new)) == len(base) + 1

    cache = open_cache(load_settings(), Progress())
    cache.trim(10 * MB)
    assert 8 * MB < cache.size() < 10 * MB
    assert not any("2.9.1" in tag for tag in tags(prefix))
    assert f"{prefix}/torch:2.8.0-cu128" in tags(prefix)
    cli("cache", "prune", "--all")
    assert tags(prefix) == []


@pytest.mark.docker
@pytest.mark.own_cache
def test_a_nightlys_image_that_was_removed_by_hand_is_built_again(pytorch, script, prefix):
    pytorch.add("nightly/", "cpu", torch_wheel("2.12.0.dev20260310+cpu"))
    cli("images", "--torch=nightly")
    for tag in tags(prefix):
        engine.client().images.remove(tag)
    assert cli_json("cache", "list")["environments"] == []
    result = only(matrix(script("import torch; print(torch.__version__)"), torch="nightly"))
    assert result.log == "2.12.0.dev20260310+cpu\n"
    assert result.conditions.runner == "docker"
    assert "/torch:2.12.0.dev20260310-cpu" in result.repeat


@pytest.mark.docker
@pytest.mark.own_cache
def test_a_build_that_does_not_load_leaves_no_image(empty_index, script, prefix):
    empty_index.add(
        torch_wheel("2.8.0", files={"torch/__init__.py": "raise ImportError('no libfoo')"})
    )
    result = only(matrix(script(), torch="2.8"))
    assert result.outcome == "error"
    assert "no libfoo" in result.reason
    assert tags(prefix) == []


@pytest.mark.docker
def test_wheels_are_chosen_for_the_images_python_and_glibc(empty_index, script):
    empty_index.add(torch_wheel("2.8.0"))
    machine = os.uname().machine
    for version, glibc in [("1.0", "2_28"), ("2.0", "2_99")]:
        empty_index.add(wheel("lib", version, tag=f"py3-none-manylinux_{glibc}_{machine}"))
    result = only(
        matrix(
            script(
                "import lib, platform; print(platform.python_version())",
                header='dependencies = ["lib"]',
            ),
            torch="2.8",
        )
    )
    environment = result.conditions.environment
    assert environment.packages["lib"] == "1.0"
    assert environment.target.python_version == result.log.strip()
    assert (
        "has Python"
        in cli("matrix", "repro.py", "--torch", "2.8", "--python", "3.77", status=2).stderr
    )


@pytest.mark.docker
@pytest.mark.parametrize(
    ("image", "runner", "words"),
    [
        (BASE_IMAGE, "docker", BASE_IMAGE),
        ("absent/image", "venv", "is not here"),
        ("", "venv", "is not here"),
    ],
)
def test_auto_takes_docker_if_a_base_image_can_be_had(
    index, script, monkeypatch, image_prefix, image, runner, words
):
    if not image:  # then a base image that another test has built would serve
        monkeypatch.setenv("TORCHBISECT_IMAGE_PREFIX", f"{image_prefix}-unused")
    monkeypatch.setenv("TORCHBISECT_BASE_IMAGE", image)
    monkeypatch.setenv("TORCHBISECT_CPU_IMAGE", "absent/parent")
    answer = cli_json("matrix", script(), "--torch", "2.8", "--runner", "auto")
    (notice,) = answer["notices"]
    assert answer["cells"][0]["runner"] == runner
    assert words in notice


@pytest.mark.filterwarnings("ignore:unclosed <socket")  # docker-py leaks one if it cannot connect
def test_with_no_engine_auto_says_why_it_takes_the_venv_runner(
    index, script, monkeypatch, tmp_path
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    arguments = ["matrix", script(), "--torch", "2.8", "--runner"]
    assert "Using the venv runner: no Docker engine answers" in cli(*arguments, "auto").stderr
    assert "no Docker engine answers" in cli(*arguments, "docker", status=2).stderr
    gc.collect()


@pytest.mark.docker
def test_an_image_that_two_caches_use_goes_with_the_last_of_them(
    index, script, prefix, tmp_path, monkeypatch
):
    def with_cache(name, *command):
        monkeypatch.setenv("TORCHBISECT_CACHE", str(tmp_path / name))
        return cli(*command).stdout

    for name in ("host", "service"):
        with_cache(name, "images", "--torch=2.8")
    image = f"{prefix}/torch:2.8.0-cpu"
    engine.client().api.tag(image, f"{prefix}-users/torch", "mine")
    with_cache("service", "cache", "prune", "--all")
    assert image in tags(prefix)
    with_cache("host", "cache", "prune", "--all")
    assert tags(prefix) == []
    assert engine.has_image(f"{prefix}-users/torch:mine")


@pytest.mark.docker
def test_a_strangers_container_has_no_network_and_other_compiled_files(index, script):
    body = """
        import os, socket
        print("eth0" in dict(socket.if_nameindex()).values())
        path = os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/planted_by_report.so"
        print(os.path.exists(path))
        open(path, "w").close()
    """
    logs = []
    for origin in ('origin = "report.md"', ""):
        result = only(matrix(script(body, options=f"network = true\n{origin}"), torch="2.8"))
        logs.append((result.log.split(), result.conditions.sandbox))
    assert logs == [(["False", "False"], "container"), (["True", "False"], "container")]
