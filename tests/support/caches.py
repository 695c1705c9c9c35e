"""Installs that outlast a test, since making one costs more than most tests' own work."""

import shutil
from pathlib import Path

_TESTS = Path(__file__).parents[1]
# Tests below these paths may find an environment installed, unless they are marked `own_cache`.
# Environments are keyed by the hashes of their wheels, so a test never gets another's contents.
_SHARING = [
    "compatibility",
    "engine",
    "runners/builds/test_index_settings.py",
    "runners/docker",
    "runners/execution",
    "runners/failures",
    "runners/pipeline",
    "runners/projects",
    "runners/results",
    "runners/warm",
    "service",
    "torchbisect/cli",
]
_KEPT_ENVIRONMENTS = 20  # each install measures the whole cache


def shares_cache(test):
    is_listed = any(test.path.is_relative_to(_TESTS / path) for path in _SHARING)
    return is_listed and not test.get_closest_marker("own_cache")


def reset_shared_cache(cache, *, keep_facts):
    """Remove all that earlier tests left, except for their most recently used environments.

    The facts of a wheel from PyTorch's index name its server, so such tests cannot keep them.
    """
    cache.mkdir(exist_ok=True)
    kept = {"environments", "base-images", ".torchbisect-cache"}
    if keep_facts:
        kept.add("wheel-facts")
    for path in cache.iterdir():
        if path.name not in kept:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    records = sorted(cache.glob("environments/*.json"), key=lambda path: path.stat().st_mtime)
    for record in records[:-_KEPT_ENVIRONMENTS]:
        record.unlink()
        shutil.rmtree(record.with_suffix(""))
    for folder in [*cache.glob("environments/*/objects"), *cache.glob("environments/*/*/objects")]:
        shutil.rmtree(folder)
