"""The next start removes what a killed process left, and nothing that a live one uses."""

import tempfile

import pytest

from runners.common.progress import Progress
from runners.common.scratch import draft_file, scratch_folder
from runners.common.settings import load_settings
from runners.pipeline.cache import open_cache
from tests.support.commands import cli


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_what_has_no_live_owner_is_removed(temporary):
    settings = load_settings()
    cache, dead = settings.cache, temporary / "torchbisect-scratch-abcdefgh"
    left = [dead / "work/file", cache / "environments/half/file", cache / "uv/.tmpAb/file"]
    left += [cache / "listings/tmpab.draft", settings.home / "nightlies/tmpab.draft"]
    left += [cache / "clones/a.git.draft/file", cache / "locks/resolve-ab.lock"]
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
    (half := cache.root / "environments/half").mkdir(parents=True)
    with (
        scratch_folder() as folder,
        draft_file(cache.root) as draft,
        cache.locks.hold("use-half", shared=True),
    ):
        cli("cache", "list")
        assert [path.exists() for path in (folder, draft, half)] == [True] * 3
        with cache.locks.if_free("use-half") as is_free:
            assert not is_free
    assert (folder.exists(), draft.exists()) == (False, False)
