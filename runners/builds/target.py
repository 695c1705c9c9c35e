"""The Python and platform that wheels must fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from runners.builds.build import File


@dataclass(frozen=True)
class Target:
    python_version: str  # X.Y.Z, or X.Y for a Python that is still to be fetched

    @property
    def python(self) -> str:
        return ".".join(self.python_version.split(".")[:2])

    @property
    def is_at_hand(self) -> bool:
        return self.python_version != self.python

    def meets(self, requires_python: str | None) -> bool:
        # A Python that is still to be fetched will be its newest patch.
        version = self.python_version if self.is_at_hand else f"{self.python}.99"
        try:
            return SpecifierSet(requires_python or "").contains(version, prereleases=True)
        except InvalidSpecifier:  # old uploads have malformed ones, which installers ignore too
            return True

    def best_wheel(self, files: Iterable[File]) -> File | None:
        """The wheel that an installer would take: newest version, build tag, then closest fit."""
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
    supported = [
        *tags.cpython_tags(python, [name], platforms),
        *tags.compatible_tags(python, name, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(reversed(supported))}
