"""Clones, compiled wheels and ccache's files in the cache."""

import os
import subprocess

import pytest

from tests.support.commands import cli_json, only
from tests.support.wheels import extension_files, source_package
from torchbisect import matrix
from torchbisect.engine.history.clones import Clones
from torchbisect.engine.history.sources import Repository, open_clone
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.cache import open_cache
from torchbisect.runners.pipeline.pipeline import open_pipeline

MB = 10**6
KEY = "a" * 32


@pytest.fixture
def cache(index, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_CACHE", str(tmp_path / "own-cache"))
    return open_cache(load_settings(), Progress())


@pytest.fixture
def url(tmp_path):
    git = ["git", "-C", tmp_path / "origin", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    (tmp_path / "origin").mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    return (tmp_path / "origin").as_uri()


def fill(cache, *files):
    """Write 1 MB files with no record beside them, the least recently used first."""
    for age, name in enumerate(files):
        path = cache.root / name
        path.parent.mkdir(parents=True)
        path.write_bytes(os.urandom(MB))
        os.utime(path.parent, (age, age))


def labels(cache):
    return [entry.label for entry in cache.entries()]


def test_folders_without_a_record_are_listed_and_evicted_oldest_first(cache):
    fill(cache, f"compiled/{KEY}/ext-1.0-py3-none-any.whl", "ccache/object", f"clones/{KEY}.git/a")
    listing = cli_json("cache", "list")
    assert listing["environments"] == []
    assert [each["kind"] for each in listing["others"]] == ["compiled", "ccache", "clone"]
    assert all(each["bytes"] >= MB for each in listing["others"])
    cache.trim(int(1.5 * MB))
    assert [entry.kind for entry in cache.entries()] == ["clone"]
    assert cache.size() < 1.5 * MB


def test_an_old_clone_is_evicted_before_a_newer_environment(cache, script, monkeypatch):
    fill(cache, *(f"clones/{number:032}.git/pack" for number in range(4)))
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "3MB")
    matrix(script(), torch="2.7,2.8")
    assert [entry.kind for entry in cache.entries()].count("environment") == 2
    assert not (cache.root / f"clones/{0:032}.git").exists()


def test_a_clone_is_kept_until_its_pipeline_closes_and_is_then_made_again(cache, url):
    for _ in range(2):
        with open_pipeline(load_settings(), RunOptions(), Progress()) as pipeline:
            history = open_clone(Repository(url, None), pipeline, [])
            cache.trim(0)
            assert [(e.label, e.in_use) for e in cache.entries()] == [(f"clone of {url}", True)]
            assert history.find("HEAD")
        cache.trim(0)
        assert labels(cache) == []


def test_a_checkout_is_kept_while_it_is_read(cache, url):
    with Clones(cache, Progress(), {}).checkout(url, "HEAD", None):
        cache.trim(0)
        assert labels(cache) == [f"checkout of {url}"]
    cache.trim(0)
    assert labels(cache) == []


def test_an_unfinished_clone_is_removed_as_a_leftover(cache):
    fill(cache, f"clones/{KEY}.git.draft/pack")
    assert labels(cache) == []
    cache.clear_leftovers()
    assert cache.size() < MB


def test_an_evicted_wheel_is_compiled_again_and_one_in_use_is_kept(
    cache, index, script, monkeypatch
):
    files = extension_files("ext", "1.0")
    files["backend.py"] += '        wheel.writestr("ext/stamp", __import__("os").urandom(8))\n'
    index.add(source_package("ext", "1.0", files))
    path = script("import ext", header='dependencies = ["ext"]')
    monkeypatch.setenv("TORCHBISECT_CACHE_BUDGET", "1KB")
    for _ in range(2):
        result = only(matrix(path, torch="2.8", build=True, fresh=True))
        assert result.outcome == "pass", result.reason
        assert "compiled ext-1.0-py3-none-any.whl" in labels(cache)
        cache.trim(0)
        assert labels(cache) == []
