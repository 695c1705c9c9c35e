from pathlib import Path

import pytest

from tests.support.commands import only
from tests.support.server import Index
from tests.support.wheels import torch_wheel, wheel
from torchbisect import matrix

NEEDS_LIB = 'dependencies = ["lib"]'


@pytest.fixture
def second_index():
    server = Index()
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("variable", "filename", "text"),
    [
        ("UV_DEFAULT_INDEX", None, "{url}"),
        ("UV_INDEX_URL", None, "{url}"),
        ("PIP_CONFIG_FILE", "pip.conf", "[global]\nindex-url = {url}"),
        ("UV_CONFIG_FILE", "my.toml", 'index-url = "{url}"'),
        (None, "uv.toml", '[[index]]\nurl = "{url}"\ndefault = true'),
        (None, "pyproject.toml", '[tool.uv.pip]\nindex-url = "{url}"'),
    ],
)
def test_the_users_index_serves_builds_and_dependencies(
    index, script, monkeypatch, variable, filename, text
):
    index.add(wheel("lib", "1.0"))
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.delenv("UV_NO_CONFIG")
    text = text.format(url=index.simple)
    if filename:
        Path(filename).write_text(text)
    if variable:
        monkeypatch.setenv(variable, filename or text)
    result = only(matrix(script("import lib", header=NEEDS_LIB), torch="latest"))
    assert result.outcome == "pass"
    assert result.conditions.build.version == "2.9.1"


def test_pips_extra_index_is_merged_with_the_main_one(index, second_index, script, monkeypatch):
    second_index.add(torch_wheel("2.5.0"))
    second_index.add(wheel("lib", "1.0"))
    index.add(wheel("lib", "2.0"))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", second_index.simple)
    grid = matrix(script(header=NEEDS_LIB), torch="2.5,2.8")
    packages = [cell.result.conditions.environment.packages for cell in grid.cells]
    assert packages == [{"lib": "2.0", "torch": "2.5.0"}, {"lib": "2.0", "torch": "2.8.0"}]


def test_a_folder_of_wheels_does_without_any_index(script, monkeypatch, tmp_path):
    folder = tmp_path / "my_wheels"
    folder.mkdir()
    for name, data in (torch_wheel("2.8.0"), wheel("lib", "1.0")):
        (folder / name).write_bytes(data)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{folder} {tmp_path / 'not-there'}")
    assert (
        only(matrix(script("import lib, torch", header=NEEDS_LIB), torch="2.8")).outcome == "pass"
    )


def test_an_index_password_is_used_and_never_stored(index, script, monkeypatch, tmp_path):
    index.add(wheel("lib", "1.0"))
    index.login = "me:hunter@2"
    monkeypatch.setenv("PIP_INDEX_URL", index.simple.replace("://", "://me:hunter%402@"))
    assert only(matrix(script("import lib", header=NEEDS_LIB), torch="2.8")).outcome == "pass"
    ours = [path for path in tmp_path.rglob("*") if path.is_file() and "uv" not in path.parts]
    assert [path for path in ours if not path.is_symlink() and b"hunter" in path.read_bytes()] == []
