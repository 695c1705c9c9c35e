"""A small library with tests, and real pytest on the local index."""

import importlib.metadata
import importlib.util
import marshal
import re
import textwrap
from functools import cache

import pytest

from tests.support.wheels import wheel

BACKEND = """\
import pathlib, time, tomllib, zipfile

def build_wheel(folder):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", "Name: mylib", "Version: 1.0"]
    lines += [f"Requires-Dist: {text}" for text in project["dependencies"]]
    for extra, texts in project["optional-dependencies"].items():
        lines += [f"Provides-Extra: {extra}"]
        lines += [f"Requires-Dist: {text}; extra == '{extra}'" for text in texts]
    with zipfile.ZipFile(f"{folder}/mylib-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("src/mylib/__init__.py", "mylib/__init__.py")
        wheel.writestr("mylib-1.0.dist-info/METADATA", "\\n".join(lines) + "\\n")
        wheel.writestr("mylib-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("mylib-1.0.dist-info/RECORD", "")
"""
PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["tools"]

[project]
name = "mylib"
dependencies = ["torch>=2,<2.8"]
optional-dependencies = { plot = ["painter"], all = ["mylib[plot]"] }
"""


# pytest uses these few of the hundreds of lexers, styles and formatters.
_UNUSED = re.compile(
    r"pygments/(lexers|styles|formatters)/(?!__init__|_mapping|python|diff|terminal|default)"
)


@cache
def repacked(name):
    """With its bytecode, which each new environment would otherwise spend a second on."""
    installed = importlib.metadata.distribution(name)
    files = {}
    for path in installed.files:
        if path.suffix == ".py" and path.parts[0] != ".." and not _UNUSED.match(str(path)):
            files[str(path)] = source = path.locate().read_bytes()
            files[importlib.util.cache_from_source(path)] = _bytecode(source, str(path))
    needs = ["pluggy", "iniconfig", "packaging", "pygments"] if name == "pytest" else []
    return wheel(name, installed.version, files, needs)


def _bytecode(source, path):
    """A .pyc file that Python checks by the source's hash, since installs do not keep dates."""
    head = importlib.util.MAGIC_NUMBER + b"\3\0\0\0" + importlib.util.source_hash(source)
    return head + marshal.dumps(compile(source, path, "exec"))


@pytest.fixture
def library(empty_index, tmp_path):
    """Writes files into the library, which can only be imported once it is installed."""
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        empty_index.add(repacked(name))
    empty_index.add(wheel("painter", "1.0"))
    folder = tmp_path / "my lib é"

    def write(files):
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(textwrap.dedent(text))
        return folder

    source = "import torch\n\ndef op():\n    from torch.ops import op\n    op()\n"
    write({"pyproject.toml": PYPROJECT, "tools/backend.py": BACKEND})
    write({"src/mylib/__init__.py": source})
    return write
