"""The cache deletes only what it made, whatever its folder and whoever shares it."""

from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json, only
from tests.support.machines import COLLEAGUE, IS_ROOT, TEAM, USER, give_to_user
from torchbisect import matrix

USERS_FILES = [
    *("environments/thesis/main.tex", "environments/dev.json", "clones/myrepo/a.py"),
    *("compiled/app/main.o", "github/awesome/README", "warm/notes.json"),
]
IN_OTHER_TOOLS_CACHES = ["uv/archive-v0/abc/numpy/a.py", "ccache/0/object", "releases.txt"]


def plant(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"mine" * 100_000)
    return [folder / name for name in names]


def use_and_empty_the_cache(script):
    cli("doctor")
    assert only(matrix(script(), torch="2.8", fresh=True)).outcome == "pass"
    assert len(cli_json("cache", "list")["environments"]) == 1
    cli("cache", "prune", "--all")
    listing = cli_json("cache", "list")
    assert listing["environments"] == []
    assert listing["others"] == []
    assert listing["bytes"] < 300_000


def test_a_folder_that_has_the_users_files_loses_none(index, script, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_CACHE", str(tmp_path / "disk"))
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "1MB")
    files = plant(tmp_path / "disk", [*USERS_FILES, *IN_OTHER_TOOLS_CACHES])
    cli("cache", "prune", "--all")
    assert [path for path in files if not path.exists()] == []
    use_and_empty_the_cache(script)
    assert {path.read_bytes() for path in files} == {b"mine" * 100_000}


def test_files_that_are_put_into_the_cache_later_stay_too(index, script, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "1MB")
    matrix(script(), torch="2.8")
    files = plant(tmp_path / "cache", USERS_FILES)
    cli("cache", "prune", "--all")
    assert [path for path in files if not path.exists()] == []


def test_a_cache_with_no_mark_is_still_used_and_the_users_uv_in_it_is_spared(
    index, script, tmp_path, monkeypatch
):
    """The first release of the cache had no mark."""
    matrix(script(), torch="2.8")
    downloads = index.downloads("torch")
    (tmp_path / "cache/.torchbisect-cache").unlink(missing_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = plant(tmp_path / "cache", IN_OTHER_TOOLS_CACHES[:2])
    assert only(matrix(script(), torch="2.8", fresh=True)).outcome == "pass"
    assert index.downloads("torch") == downloads
    cli("cache", "prune", "--all")
    assert [path for path in files if not path.exists()] == []


@pytest.mark.skipif(not IS_ROOT, reason="only root can act as two users")
def test_two_users_of_one_folder_leave_each_others_environments_alone(index, machine_with):
    first, second = machine_with("namespaces"), machine_with("namespaces")
    (shared := first.top / "shared").mkdir()
    give_to_user(shared, USER, TEAM)
    shared.chmod(0o2775)
    for machine in (first, second):
        machine.variables["TORCHBISECT_CACHE"] = str(shared)
        machine.write("repro.py", "import torch")
    give_to_user(second.top, COLLEAGUE, COLLEAGUE)
    first.cli("matrix", "repro.py", "--torch=2.8")
    installed = list(Path(shared).glob("environments/*/pyvenv.cfg"))
    for command in (["cache", "list"], ["cache", "prune", "--all"]):
        second.cli(*command, user=COLLEAGUE, status=None)
    assert [path.exists() for path in installed] == [True]
    second.cli("matrix", "repro.py", "--torch=2.8", user=COLLEAGUE)
    assert len(first.json("cache", "list")["environments"]) == 1
