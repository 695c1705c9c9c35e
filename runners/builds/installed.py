"""The builds of torch in the user's own environments, which take the place of an index's."""

from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from torchbisect.runners.builds.build import Build, BuildRef, Kind
from torchbisect.runners.builds.index_settings import local_path
from torchbisect.runners.builds.target import Target


class InstalledCatalog:
    package = "torch"
    problem = "--interpreter installs no other build"

    def __init__(self, builds: Mapping[Version, Build], given: Mapping[str, Version]) -> None:
        self._builds = builds
        self.given = given  # by the text of each `--interpreter`

    def releases(self) -> list[Version]:
        return sorted(self._builds)

    def published_releases(self) -> list[Version]:
        """Return nothing: no index is asked, so there is no pin and no later release to try."""
        return []

    def default_versions(self) -> str:
        return "all"

    def nightlies(self) -> list[Version]:
        return []

    def nightlies_between(self, old: Version, new: Version, target: Target) -> list[BuildRef]:
        return []

    def build_ref(self, version: Version, target: Target) -> BuildRef:
        return BuildRef(self.package, str(version), Kind.INSTALLED, lambda: self._builds[version])


def interpreter_of(build: Build) -> Path:
    """An installed build has no wheel to download, so its URL is that of its Python."""
    path = build.wheel and local_path(build.wheel.url)
    assert path
    return path
