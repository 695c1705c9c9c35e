"""Environment files as uv, pip and conda really write them."""

import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.engine.packages.test_environments import environments, moves, publish
from tests.support.commands import cli
from tests.support.server import Server
from tests.support.wheels import torch_wheel
from torchbisect import bisect
from torchbisect.engine.inputs.environments.reading import read_snapshot

FLAGS = "--good-env", "good.txt", "--bad-env", "bad.txt", "--steady", "--until", "release"
ENDS = {"good_env": "good.txt", "bad_env": "bad.txt", "steady": True, "until": "release"}
PROJECT = """\
[project]
name = "mine"
version = "0"
requires-python = ">=3.9"
dependencies = [
    "windows=={version}; sys_platform == 'win32'",
    "forked==1.0; python_version < '3.10'",
    "forked==2.0; python_version >= '3.10'",
]
[project.optional-dependencies]
cpu = ["torch==2.8.0"]
gpu = ["torch=={gpu}"]
more = ["lib=={version}"]
[tool.uv]
conflicts = [[{{ extra = "cpu" }}, {{ extra = "gpu" }}]]
"""


def lock_both(index, tmp_path, gpu):
    for name in ("windows", "forked", "lib"):
        publish(index, name, "1.0", "2.0")
    for side, version in (("good", "1.0"), ("bad", "2.0")):
        (folder := tmp_path / side).mkdir()
        (folder / "pyproject.toml").write_text(PROJECT.format(version=version, gpu=gpu))
        command = [find_uv_bin(), "lock", "--no-cache", "--default-index", f"{index.url}/simple"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "uv.lock").rename(f"{side}.txt")


@pytest.mark.parametrize(
    ("header", "body"),
    [("", "import lib"), ('dependencies = ["lib"]', "lib = __import__('lib')")],
)
def test_a_lock_gives_what_uv_installs_and_the_extras_that_the_repro_needs(
    index, script, tmp_path, header, body
):
    lock_both(index, tmp_path, gpu="2.8.0")
    done = cli(
        "bisect", script(f"{body}\nassert lib.major() == 1", header=header), *FLAGS, status=None
    )
    assert done.stdout.startswith("lib 2.0 broke repro."), done.stderr
    assert "differ in 1 version." in done.stdout
    assert "torch 2.8.0" in done.stderr


def test_extras_that_disagree_are_named_with_what_to_give(index, script, tmp_path):
    lock_both(index, tmp_path, gpu="2.9.0")
    said = " ".join(cli("bisect", script(), *FLAGS, status=2).stderr.split())
    assert "torch is 2.8.0 with the extra cpu and 2.9.0 with the extra gpu" in said
    assert "uv export --extra NAME" in said


def test_reading_a_lock_fetches_nothing_and_builds_nothing(tmp_path):
    server, canary = Server(), tmp_path / "built"
    (folder := tmp_path / "folder").mkdir()
    (folder / "setup.py").write_text(f"open({str(canary)!r}, 'w')")
    sources = {
        "listed": f'{{ registry = "{server.url}/simple" }}',
        "archive": f'{{ url = "{server.url}/archive-1.0.tar.gz" }}\n'
        f'sdist = {{ hash = "sha256:{"0" * 64}" }}',
        "cloned": f'{{ git = "{server.url}/cloned.git#{"a" * 40}" }}',
        "folder": f'{{ directory = "{folder}" }}',
        "member": f'{{ editable = "{folder}" }}',
    }
    edges = ", ".join(f'{{ name = "{name}" }}' for name in sources)
    sources["mine"] = f'{{ editable = "." }}\ndependencies = [{edges}]'
    text = 'version = 1\nrequires-python = ">=3.9"\n[manifest]\nmembers = ["member", "mine"]\n'
    for name, source in sources.items():
        text += f'[[package]]\nname = "{name}"\nversion = "1.0"\nsource = {source}\n'
    try:
        snapshot = read_snapshot(text, "uv.lock")
    finally:
        server.stop()
    assert list(snapshot.packages) == ["listed"]
    assert set(snapshot.local) == sources.keys() - {"listed"}
    assert server.requests == []
    assert not canary.exists()


@pytest.mark.parametrize(
    "torch", ["torch @ file:///build/pytorch", "-e git+https://example.org/pytorch@1a#egg=torch"]
)
def test_a_torch_that_is_not_from_an_index_needs_a_release_to_stand_for_it(index, script, torch):
    publish(index, "lib", "1.0", "2.0")
    Path("good.txt").write_text(f"{torch}\nlib==1.0")
    Path("bad.txt").write_text(f"{torch}\nlib==2.0")
    repro = script("import lib\nassert lib.major() == 1")
    said = " ".join(cli("bisect", repro, *FLAGS, status=2).stderr.split())
    assert "good.txt has a torch from a folder, a URL or git" in said
    answer = bisect(repro, **ENDS, torch="2.8.0")
    assert moves(answer) == [("lib", "1.0", "2.0")]
    assert "That build was not run: torch 2.8.0 stood for it." in answer.notes[-1]


def test_a_conda_environment_is_installed_though_the_wheels_refuse_its_versions(
    empty_index, script
):
    empty_index.add(torch_wheel("2.5.1", requires=["sympy==1.0"]))
    publish(empty_index, "mkl_fft", "1.0", requires=["sympy<1"])
    for name in ("sympy", "msgpack"):
        publish(empty_index, name, "1.0", "2.0")
    same = "pytorch=2.5.1.post300=cpu_0 mkl_fft=1.0=py311_0 sympy=2.0=py_0"
    environments(*(f"{same} msgpack-python={v}=py311_0 zlib={v}=h_0" for v in ("1.0", "2.0")))
    done = cli("bisect", script("import msgpack\nassert msgpack.major() == 1"), *FLAGS, status=None)
    assert done.stdout.startswith("msgpack 2.0 broke repro."), done.stderr
    said = " ".join(done.stdout.split())
    assert "The bad environment was given sympy 1.0, since" in said
    assert "were not tested: zlib." in said
    assert "These were not compared: sympy, zlib." in bisect(script(), **ENDS).summary
