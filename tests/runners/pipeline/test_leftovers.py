"""The next start removes what a killed process left, and nothing that a live one uses."""

import tempfile

import pytest

from tests.support.commands import cli
from torchbisect.runners.common.cache_folder import own_cache
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.scratch import draft_file, scratch_folder
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.pipeline.cache import open_cache

KEY = "a" * 32


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_what_has_no_live_owner_is_removed(temporary):
    settings = load_settings()
    cache, dead = own_cache(settings.cache), temporary / "torchbisect-scratch-abcdefgh"
    left = [dead / "work/file", cache / f"environments/{KEY}/file", cache / "uv/.tmpAb/file"]
    left += [cache / "listings/tmpabcdefgh.draft", settings.home / "nightlies/tmpabcdefgh.draft"]
    left += [cache / f"clones/{KEY}.git.draft/file", cache / "locks/resolve-ab.lock"]
    for path in left:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (dead / "work").chmod(0o500)
    (users_own := temporary / "torchbisect-examples").mkdir()
    cli("cache", "list")
    assert [path for path in left if path.exists()] == []
    assert list(temporary.iterdir()) == [users_own]


def test_what_a_live_process_uses_stays(temporary):
    cache = open_cache(load_settings(), Progress())
    (half := cache.root / "environments" / KEY).mkdir(parents=True)
    with (
        scratch_folder() as folder,
        draft_file(cache.root) as draft,
        cache.locks.hold(f"use-{KEY}", shared=True),
    ):
        cli("cache", "list")
        assert [path.exists() for path in (folder, draft, half)] == [True] * 3
        with cache.locks.if_free(f"use-{KEY}") as is_free:
            assert not is_free
    assert not folder.exists()
    assert not draft.exists()
