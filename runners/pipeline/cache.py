"""The cache, connected to the Docker engine that holds its images."""

from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.environments.cache import Cache


class _DockerImages:
    """The cache's access to images. Docker's SDK is imported on first use: venvs never need it."""

    def has(self, tag: str) -> bool:
        from runners.docker import engine

        return engine.has_image(tag)

    def remove(self, tag: str) -> bool:
        from runners.docker import engine

        return engine.remove_image(tag)


def open_cache(settings: Settings, progress: Progress) -> Cache:
    return Cache(settings, progress, _DockerImages())
