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
    day: str | None = None  # if set, the packages are still to be resolved as of this day

    def add(self, name: str, version: str, place: str = "") -> None:
        try:
            name = canonicalize_name(name, validate=True)
            public = Version(Version(version).public)
        except (InvalidName, InvalidVersion):
            raise self.refusal(place, f"'{name} {version}' is no package with a version") from None
        if self.packages.setdefault(name, public) != public:
            raise self.refusal(place, f"{name} is listed as {self.packages[name]} and as {public}")
        PACKAGES.require(len(self.packages), self.origin)

    def set_python(self, version: str) -> None:
        self.python = ".".join(version.split(".")[:2])

    def marker_values(self) -> dict[str, str]:
        """For the markers of requirements. The other values are those of this machine."""
        versions = {"python_version": self.python, "python_full_version": f"{self.python}.0"}
        return {name: str(value) for name, value in versions.items() if self.python}

    def refusal(self, place: str, why: str) -> BadInputError:
        return BadInputError(f"{', '.join(filter(None, [self.origin, place]))}: {why}")
