"""The versions of Python and of the packages in one environment."""

from dataclasses import dataclass, field

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import PACKAGES


@dataclass
class Snapshot:
    origin: str  # for messages
    packages: dict[str, Version] = field(default_factory=dict)  # without a `+variant`
    python: str | None = None  # X.Y
    local: list[str] = field(default_factory=list)  # installed from a folder or a URL
    libraries: dict[str, str] = field(default_factory=dict)  # conda's, which no wheel stands for
    day: str | None = None  # if set, the packages are still to be resolved as of this day
    # What a lock file holds only for an extra or a group. Each version has the name of one.
    optional: dict[str, dict[Version, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, version: str, place: str = "") -> None:
        name, public = self._parsed(name, version, place)
        if self.packages.setdefault(name, public) != public:
            raise self.refusal(place, f"{name} is listed as {self.packages[name]} and as {public}")
        PACKAGES.require(len(self.packages), self.origin)

    def add_optional(self, name: str, version: str, extra: str) -> None:
        name, public = self._parsed(name, version, "")
        self.optional.setdefault(name, {}).setdefault(public, extra)
        PACKAGES.require(len(self.optional), self.origin)

    def only_version(self, name: str) -> Version:
        """Return the version of a package that is listed or optional, unless extras disagree."""
        versions = {self.packages[name]: "no extra"} if name in self.packages else {}
        versions = self.optional.get(name, {}) | versions
        if len(versions) > 1:
            each = " and ".join(f"{v} with {extra}" for v, extra in sorted(versions.items()))
            raise self.refusal(
                "",
                f"{name} is {each}, and the file does not say which you installed. Give the "
                "output of `uv export --extra NAME` or of `pip freeze`.",
            )
        return next(iter(versions))

    def _parsed(self, name: str, version: str, place: str) -> tuple[str, Version]:
        try:
            return canonicalize_name(name, validate=True), Version(Version(version).public)
        except (InvalidName, InvalidVersion):
            given = f"{name} {version}"[:80]
            raise self.refusal(place, f"{given!r} is no package with a version") from None

    def set_python(self, version: str) -> None:
        self.python = ".".join(version.split(".")[:2])

    def marker_values(self) -> dict[str, str]:
        """For the markers of requirements. The other values are those of this machine."""
        versions = {"python_version": self.python, "python_full_version": f"{self.python}.0"}
        return {name: str(value) for name, value in versions.items() if self.python}

    def refusal(self, place: str, why: str) -> BadInputError:
        return BadInputError(f"{', '.join(filter(None, [self.origin, place]))}: {why}")
