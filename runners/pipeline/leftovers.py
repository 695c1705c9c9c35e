"""Remove what killed processes have left behind. Nothing that a live one uses is touched."""

from contextlib import suppress

from torchbisect.runners.common.cache_folder import KEY, OUR_FOLDERS
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.home import HOME_FOLDERS
from torchbisect.runners.common.scratch import remove_abandoned_drafts, remove_abandoned_folders
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.environments.cache import CONTAINER_LOCKS, Cache


def remove_leftovers(settings: Settings, cache: Cache) -> None:
    """Remove them without waiting for another process. What is in use stays for the next start."""
    with suppress(OSError):
        remove_abandoned_folders()
        remove_abandoned_folders(cache.root)
        below_cache = [cache.root / name for name in OUR_FOLDERS]
        below_cache += cache.work_folders.compiled.glob(KEY)
        below_home = [settings.home / name for name in HOME_FOLDERS]
        for folder in (cache.root, *below_cache, *below_home):
            remove_abandoned_drafts(folder)
        cache.clear_unfinished()
        containers = cache.locks.names(CONTAINER_LOCKS)
        for name in {*cache.locks.names()} - {*containers}:
            cache.locks.remove_if_free(name)
        if any(map(cache.locks.is_abandoned, containers)):
            _remove_containers(cache)


def _remove_containers(cache: Cache) -> None:
    """Docker's SDK is imported only here, since venvs never need it."""
    from torchbisect.runners.docker.abandoned import remove_abandoned_containers

    with suppress(SetupError):
        remove_abandoned_containers(cache.locks)
