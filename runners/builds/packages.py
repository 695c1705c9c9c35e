"""The releases and nightlies of a package other than torch."""

from datetime import date, datetime

from packaging.version import Version

from torchbisect.runners.builds.build import Build, BuildRef, File, Kind
from torchbisect.runners.builds.index import PackageIndex
from torchbisect.runners.builds.target import Target
from torchbisect.runners.builds.wheel_facts import FactsReader
from torchbisect.runners.common.errors import BadInputError


class PackageCatalog:
    """Lists a package's builds, oldest first and without the yanked ones."""

    problem = refusal = None

    def __init__(
        self, package: str, nightly: str | None, index: PackageIndex, facts: FactsReader
    ) -> None:
        self.package = package
        self._nightly = nightly or f"{package}-nightly"
        self._index = index
        self._facts = facts
        if nightly and not self._wheels(nightly):
            raise BadInputError(f"the index has no wheels of {nightly}")

    def releases(self) -> list[Version]:
        releases = sorted(v for v in self._versions(self.package) if not v.is_prerelease)
        if not releases:
            raise BadInputError(f"the index has no release of {self.package} with a wheel")
        return releases

    def published_releases(self) -> list[Version]:
        return self.releases()

    def candidates(self) -> list[Version]:
        return sorted(v for v in self._versions(self.package) if v.pre and not v.is_devrelease)

    def nightlies(self) -> list[Version]:
        """Return nothing: these nightlies may not sort among releases, so cannot end a range."""
        return []

    def unlisted_nightly(self, _day: date) -> Version | None:
        return None

    def is_yanked(self, version: Version) -> bool:
        return any(
            f.yanked and f.public_version == version for f in self._index.files(self.package)
        )

    def build_ref(
        self, version: Version, target: Target, distribution: str | None = None
    ) -> BuildRef:
        name = distribution or self.package
        kind = Kind.NIGHTLY if distribution else Kind.of(version)

        def fetch() -> Build:
            wheel = target.best_wheel(f for f in self._wheels(name) if f.public_version == version)
            if wheel is None:
                return Build(self.package, str(version), kind=kind)
            return self._facts.build(self.package, str(version), wheel, kind)

        return BuildRef(self.package, str(version), kind, fetch, distribution)

    def nightlies_between(self, old: Version, new: Version, target: Target) -> list[BuildRef]:
        """List the nightlies between two releases, by upload date.

        If the index gives no dates, they are compared by version, which suits `1.2.0.dev20260310`.
        """
        days = self._uploads(self.package)
        start, end = days.get(old), days.get(new)
        found = []
        for name, version, moment in self._nightlies():
            inside = start < moment < end if start and end and moment else old < version < new
            if inside:
                found.append(self.build_ref(version, target, name))
        return found

    def _nightlies(self) -> list[tuple[str, Version, datetime | None]]:
        name = self._nightly if self._wheels(self._nightly) else self.package
        moments = self._uploads(name)
        versions = sorted(
            v for v in self._versions(name) if name != self.package or v.is_devrelease
        )
        if all(version in moments for version in versions):
            versions.sort(key=moments.__getitem__)
        return [(name, version, moments.get(version)) for version in versions]

    def _uploads(self, name: str) -> dict[Version, datetime]:
        """Return when the first file of each version was uploaded."""
        dated = ((f.uploaded, f.public_version) for f in self._index.files(name) if f.uploaded)
        return {version: moment for moment, version in sorted(dated, reverse=True)}

    def _wheels(self, name: str) -> list[File]:
        return [file for file in self._index.files(name) if file.is_wheel and not file.yanked]

    def _versions(self, name: str) -> set[Version]:
        return {file.public_version for file in self._wheels(name)}
