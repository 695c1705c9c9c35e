import json
import os
import threading

import pytest

from tests.support.commands import cli, cli_json, only, outcomes, wait_until
from tests.support.forked import ForkedCommand
from tests.support.wheels import torch_wheel, wheel
from torchbisect import matrix
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.cache import open_cache

MB = 10**6


@pytest.fixture
def heavy_index(empty_index):
    """Builds of 4 MB each, with a library of 4 MB that all of them share."""
    empty_index.add(wheel("cudalib", "1.0", {"cudalib/lib.so": os.urandom(4 * MB)}))
    for version in ("2.6.0", "2.7.1", "2.8.0"):
        files = {"torch/lib.so": os.urandom(4 * MB)}
        empty_index.add(torch_wheel(version, files=files, requires=["cudalib"]))
    return empty_index


def cache():
    return open_cache(load_settings(), Progress())


def cached_versions():
    return [entry.label.split()[1] for entry in cache().entries()]


def test_builds_share_the_libraries_that_they_have_in_common(heavy_index, script):
    matrix(script(), torch="all")
    assert 16 * MB < cache().size() < 18 * MB
    assert heavy_index.downloads("cudalib") == 1


def test_the_budget_evicts_the_least_recently_used_with_its_files_in_uvs_cache(
    heavy_index, script, monkeypatch
):
    monkeypatch.setenv(
        "TORCHBISECT_CACHE_BUDGET", "18MB"
    )  # a download counts twice until it is made
    path = script()
    for version in ("2.6", "2.7", "2.6", "2.8"):
        assert only(matrix(path, torch=version, fresh=True)).outcome == "pass"
    assert cached_versions() == ["2.6.0", "2.8.0"]
    assert cache().size() < 14 * MB
    assert only(matrix(path, torch="2.7", fresh=True)).outcome == "pass"
    assert heavy_index.downloads("torch-2.7.1") == 2
    assert heavy_index.downloads("cudalib") == 1


def test_a_long_matrix_fits_a_budget_that_holds_less_than_one_build(
    heavy_index, script, monkeypatch
):
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "1MB")
    assert outcomes(matrix([script(name="a"), script(name="b")], torch="all")) == ["pass"] * 6
    assert cached_versions() == ["2.8.0"]
    assert heavy_index.downloads("torch") == 3


def test_an_environment_in_use_is_never_evicted(index, script, tmp_path):
    started, go_on = tmp_path / "started", tmp_path / "go_on"
    body = f"""
        import os, time
        open({str(started)!r}, "w").write("yes")
        while not os.path.exists({str(go_on)!r}):
            time.sleep(0.05)
        import torch
    """
    started.touch()
    matrix(script(name="other"), torch="2.7")
    with ForkedCommand("matrix", script(body), "--torch=2.8", "--writable", started) as running:
        try:
            wait_until(started.read_text)
            assert "In use, and kept: torch 2.8.0" in cli("cache", "prune", "--all").stdout
            assert cached_versions() == ["2.8.0"]
        finally:
            go_on.touch()
    assert running.returncode == 0
    cli("cache", "prune", "--all")
    assert cli_json("cache", "list")["environments"] == []


def test_concurrent_commands_install_a_build_once(index, script):
    commands = [["matrix", script(name=f"r{n}"), "--torch", "2.8"] for n in range(4)]
    running = [ForkedCommand(*command) for command in commands]
    assert [process.wait() for process in running] == [0] * 4
    assert index.downloads("torch") == 1
    assert len(cli_json("show")["cells"]) == 4


def test_an_install_that_was_killed_is_not_taken_for_an_environment(index, script):
    gate = index.gates["/files/torch-2.8.0-py3-none-any.whl"] = threading.Event()
    path = script()
    with ForkedCommand("matrix", path, "--torch", "2.8") as running:
        wait_until(lambda: index.downloads("torch"))
        running.kill()
    gate.set()
    assert list(load_settings().cache.glob("environments/*/pyvenv.cfg"))
    assert cached_versions() == []
    assert only(matrix(path, torch="2.8")).outcome == "pass"


def test_free_space_is_checked_before_an_install(index, script, tmp_path):
    path = script()
    matrix(path, torch="2.7")
    (listing,) = (p for p in tmp_path.glob("cache/listings/*") if "torch-2.8.0" in p.read_text())
    listing.write_text(
        json.dumps([file | {"size": 10**16} for file in json.loads(listing.read_text())])
    )
    index.statuses["/simple/torch/"] = [401]  # so that the listing with the huge sizes is used
    grid = matrix(path, torch="2.8")
    assert only(grid).outcome == "error"
    assert grid.exit_status == 3
    assert "the disk is full" in only(grid).reason
    assert index.downloads("torch-2.8.0") == 0
    assert cached_versions() == ["2.7.1"]


def test_a_version_counts_as_installed_only_for_its_own_package(index, script):
    index.add(wheel("lib", "2.9.1"))
    matrix(script(header='dependencies = ["lib"]'), torch="2.8")
    assert cache().installed() == {("torch", "2.8.0"), ("lib", "2.9.1")}


def test_the_oldest_records_go_when_they_take_over_a_tenth_of_the_budget(monkeypatch):
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "5MB")
    (folder := cache().root / "resolutions").mkdir(parents=True)
    for number in range(60):
        (folder / f"{number:032}.json").write_bytes(b"x" * 100_000)
        os.utime(folder / f"{number:032}.json", (number, number))
    cache().trim(5 * MB)
    assert sorted(int(path.stem) for path in folder.iterdir()) == [56, 57, 58, 59]
