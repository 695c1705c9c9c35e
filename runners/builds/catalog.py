"""The builds of torch that can be had."""

from pathlib import Path

from packaging.version import Version

from runners.builds.build import Build, File
from runners.builds.index import PackageIndex
from runners.builds.target import Target
from runners.builds.web import Web
from runners.builds.wheel_facts import WheelFacts, read_facts
from runners.errors import BadInputError
from runners.stored import StoredValues

PACKAGE = "torch"


class Catalog:
    """Lists are oldest first, and leave out what was yanked."""

    def __init__(self, index: PackageIndex, web: Web, cache: Path) -> None:
        self._index = index
        self._web = web
        self._facts = StoredValues(cache / "wheel-facts", WheelFacts)

    def releases(self) -> list[Version]:
        releases = [version for version in self._versions() if not version.is_prerelease]
        if not releases:
            raise BadInputError(
                f"no release of torch is listed at {', '.join(self._index.locations)}"
            )
        return releases

    def candidates(self) -> list[Version]:
        return [
            version for version in self._versions() if version.pre and not version.is_devrelease
        ]

    def nightlies(self) -> list[Version]:
        return [version for version in self._versions() if version.is_devrelease]

    def is_yanked(self, version: Version) -> bool:
        return any(f.yanked and f.public_version == version for f in self._index.files(PACKAGE))

    def wheel(self, version: Version, target: Target) -> File | None:
        return target.best_wheel(file for file in self._wheels() if file.public_version == version)

    def build(self, version: Version, target: Target) -> Build:
        wheel = self.wheel(version, target)
        if wheel is None:
            return Build(PACKAGE, str(version))
        facts = self._facts.get(wheel.content_hash) or self._facts.put(
            wheel.content_hash, read_facts(self._web, wheel, PACKAGE)
        )
        return Build(PACKAGE, str(version), facts.variant, wheel, facts.commit, facts.version)

    def _wheels(self) -> list[File]:
        return [file for file in self._index.files(PACKAGE) if file.is_wheel and not file.yanked]

    def _versions(self) -> list[Version]:
        return sorted({file.public_version for file in self._wheels()})
