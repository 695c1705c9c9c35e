import re

import pytest

from tests.support.venvs import make_venv
from tests.support.wheels import torch_wheel, wheel
from torchbisect.engine.inputs.environments.reading import read_snapshot, snapshot_text
from torchbisect.runners.common.errors import BadInputError

FORMS = {
    "freeze": """\
(env) me@box:~$ pip freeze
# a comment
--extra-index-url https://example.org/simple
Typing_Extensions==4.12.2  # via torch
torch==2.8.0+cu126 \\
    --hash=sha256:aa \\
    --hash=sha256:bb
-e git+https://example.org/mine.git@1a2b#egg=mine
built @ file:///tmp/build/built_1700/work
pywin32==306 ; sys_platform == "win32"
""",
    "wheel": "torch @ https://example.org/torch-2.8.0%2Bcpu-cp311-cp311-linux_x86_64.whl\n"
    "typing-extensions === 4.12.2",
    "list": """\
Package           Version     Editable project location
----------------- ----------- -------------------------
mine              0.1         /home/me/mine
torch             2.8.0+cu126
typing_extensions 4.12.2

[notice] A new release of pip is available: 24.0 -> 25.1
""",
    "json": '[{"name": "torch", "version": "2.8.0"}, '
    '{"name": "typing_extensions", "version": "4.12.2"}]',
    "uv": """\
version = 1
requires-python = ">=3.9"
[[package]]
name = "mine"
version = "0.1"
source = { editable = "." }
dependencies = [
    { name = "colorama", marker = "sys_platform == 'win32'" },
    { name = "torch", version = "2.8.0", source = { registry = "x" }, marker = "os_name != 'nt'" },
    { name = "torch", version = "2.2.2", source = { registry = "x" }, marker = "os_name == 'nt'" },
    { name = "typing-extensions" },
]
[[package]]
name = "colorama"
version = "0.4.6"
source = { registry = "x" }
[[package]]
name = "torch"
version = "2.8.0"
source = { registry = "x" }
resolution-markers = ["os_name != 'nt'"]
[[package]]
name = "torch"
version = "2.2.2"
source = { registry = "x" }
resolution-markers = ["os_name == 'nt'"]
[[package]]
name = "typing-extensions"
version = "4.12.2"
source = { registry = "x" }
""",
    "poetry": """\
[[package]]
name = "torch"
version = "2.8.0+cpu"
source = { type = "legacy", url = "https://example.org/simple" }
[[package]]
name = "typing-extensions"
version = "4.12.2"
markers = { main = "extra == 'all'", dev = "python_version < '3.8'" }
[[package]]
name = "colorama"
version = "0.4.6"
markers = "sys_platform == 'win32'"
""",
    "poetry 1": """\
[[package]]
name = "torch"
version = "2.8.0"
python-versions = ">=3.9"
[package.dependencies]
colorama = {version = "*", markers = "sys_platform == 'win32'"}
typing-extensions = [
    {version = "<4.5 || >5", markers = "python_version < '3.9'"},
    {version = ">=4.10,<4.13", markers = "python_version >= '3.9'"},
]
[[package]]
name = "colorama"
version = "0.4.6"
[[package]]
name = "typing-extensions"
version = "4.4.0"
[[package]]
name = "typing-extensions"
version = "4.12.2"
[[package]]
name = "typing-extensions"
version = "4.15.0"
[metadata]
lock-version = "2.0"
python-versions = "^3.8"
""",
    "pylock": """\
lock-version = "1.0"
[[packages]]
name = "torch"
version = "2.8.0"
[[packages]]
name = "typing-extensions"
version = "4.12.2"
marker = "python_version >= '3.9'"
[[packages]]
name = "mine"
directory = { path = "." }
""",
    "conda yaml": """\
name: work
dependencies:
  - _libgcc_mutex=0.1=main
  - python=3.11.5=h955ad1f_0
  - pytorch::pytorch=2.8.0=py3.11_cpu_0
  - typing_extensions=4.9.0=py311_1
  - mkl_fft=1.3.11=py311h5eee18b_0
  - blas=1.0=mkl
  - pip:
      - typing-extensions==4.12.2
""",
    "conda export": "# platform: linux-64\npython=3.11.5=h_0\npytorch=2.8.0=cpu_0\n"
    "typing-extensions=4.12.2=pypi_0\n",
    "conda list": "# packages in environment at /opt/work:\n# Name  Version  Build  Channel\n"
    "python  3.11.5  h_0\ntorch  2.8.0  pypi_0  pypi\ntyping_extensions  4.12.2  py_0\n",
    "collect_env": """\
PyTorch version: 2.8.0+cu126
Python version: 3.11.5 (main, Sep 11 2023) (64-bit runtime)
Versions of relevant libraries:
[pip3] torch==2.8.0
[pip3] typing_extensions==4.12.2
[conda] torch                     2.8.0                    pypi_0    pypi
""",
}
EXPECTED = {"torch": "2.8.0", "typing-extensions": "4.12.2"}


def read(given):
    snapshot = read_snapshot(snapshot_text(str(given)), "env")
    return snapshot, {name: str(version) for name, version in snapshot.packages.items()}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_versions_however_it_is_saved(form, tmp_path):
    for encoding, newline in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]:
        (tmp_path / "env").write_text(FORMS[form], encoding=encoding, newline=newline)
        snapshot, versions = read(tmp_path / "env")
        assert versions == EXPECTED
        assert snapshot.python == ("3.11" if form.startswith("co") else None)
    pasted = f"```\n\x1b[0m{FORMS[form]}\n```"
    assert read_snapshot(pasted, "env").packages == snapshot.packages


def test_a_virtual_environment_is_read_from_its_metadata(tmp_path):
    make_venv(tmp_path / "env", torch_wheel("2.8.0+cpu"), wheel("typing-extensions", "4.12.2"))
    snapshot, versions = read(tmp_path / "env")
    assert versions == EXPECTED
    assert bool(snapshot.python)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("torch==2.8.0\nnumpy>=1", "env, line 2: 'numpy>=1' has no exact version"),
        ("torch==2.8.0\nTorch==2.7.1", "line 2: torch is listed as 2.8.0 and as 2.7.1"),
        ("torch==2.8.0\nwhat is this?", "line 2: 'what is this?' is no package"),
        ("-r base.txt", "line 1: '-r base.txt' names another file"),
        ("dependencies:\n  - numpy", "numpy has no version"),
        ("[[package]]\nname = ", "env: Invalid value"),
        ("[[package]]\nversion = '1'", "an entry has no 'name'"),
        ("[[package]]\nsource = 1", "do not have the form"),
        ("2026-13-01", "month must be"),
        ("# nothing", "lists no package"),
    ],
)
def test_what_cannot_be_used_is_named(text, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        read_snapshot(text, "env")
