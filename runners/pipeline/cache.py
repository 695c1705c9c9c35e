"""The cache, connected to the Docker engine that holds its images and volumes."""

from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.environments.cache import Cache
from torchbisect.runners.pipeline.leftovers import remove_leftovers


class _DockerImages:
    """The cache's access to images. Docker's SDK is imported on first use: venvs never need it."""

    def has(self, tag: str) -> bool:
        from torchbisect.runners.docker import engine

        return engine.has_image(tag)

    def remove(self, tag: str, owner: str) -> bool:
        from torchbisect.runners.docker import engine

        return engine.remove_image(tag, owner)

    def remove_volume(self, name: str) -> bool:
        from torchbisect.runners.docker import engine

        return engine.remove_volume(name)


def open_cache(settings: Settings, progress: Progress) -> Cache:
    """Open the cache, and remove what killed processes have left in it."""
    cache = Cache(settings, progress, _DockerImages())
    remove_leftovers(settings, cache)
    return cache
