"""The Python and platform that wheels must fit."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchbisect.runners.builds.build import File


@dataclass(frozen=True)
class Target:
    python_version: str  # X.Y.Z, or X.Y for a Python that is still to be fetched
    machine: str = ""  # set with `glibc` when the target is not this system
    glibc: str = ""
    context: str = ""  # a hash of what else affects a run, such as the base image

    @property
    def identity(self) -> str:
        return " ".join(filter(None, [self.python_version, self.machine, self.glibc, self.context]))

    @property
    def uv_flags(self) -> list[str]:
        flags = ["--python", sys.executable, "--python-version", self.python_version]
        if self.machine:
            flags += ["--python-platform", f"{self.machine}-manylinux_2_{self.glibc_minor}"]
        return flags

    @property
    def glibc_minor(self) -> int:
        """Return glibc's minor version, rounded down to one that uv has a platform name for."""
        minor = int(self.glibc.split(".")[1])
        return min(minor, 40) if minor >= 31 else 28 if minor >= 28 else 17

    @property
    def python(self) -> str:
        return ".".join(self.python_version.split(".")[:2])

    @property
    def is_installed(self) -> bool:
        return self.python_version != self.python

    def meets(self, requires_python: str | None) -> bool:
        # If this Python is not installed yet, uv will fetch its newest patch release.
        version = self.python_version if self.is_installed else f"{self.python}.99"
        try:
            return SpecifierSet(requires_python or "").contains(version, prereleases=True)
        except InvalidSpecifier:  # old uploads have malformed ones, which installers ignore too
            return True

    def best_wheel(self, files: Iterable[File]) -> File | None:
        """Return the wheel that an installer would pick: by version, build tag, then tags."""
        closeness = _tag_closeness(self)
        fitting = [
            file
            for file in files
            if not closeness.keys().isdisjoint(file.tags) and self.meets(file.requires_python)
        ]
        return max(
            fitting,
            key=lambda file: (
                Version(file.version),
                parse_wheel_filename(file.filename)[2],
                max(closeness[tag] for tag in file.tags if tag in closeness),
            ),
            default=None,
        )


@cache
def _tag_closeness(target: Target) -> dict[tags.Tag, int]:
    python = Version(target.python).release
    name = "cp" + target.python.replace(".", "")
    platforms = list(tags.platform_tags())
    if target.machine:
        systems = [f"manylinux_2_{minor}" for minor in range(target.glibc_minor, 4, -1)]
        systems += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
        platforms = [f"{system}_{target.machine}" for system in systems]
    supported = [
        *tags.cpython_tags(python, [name], platforms),
        *tags.compatible_tags(python, name, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(reversed(supported))}
