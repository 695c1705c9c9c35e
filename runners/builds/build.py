"""A build, and the files that an index lists for it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from runners.hashing import content_hash


@dataclass(frozen=True)
class File:
    """A wheel or a source package. Its URL holds no password."""

    filename: str
    url: str
    version: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: bool = False
    uploaded: datetime | None = None
    commit: str | None = None  # read from the wheel, where the index gives no hash

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @cached_property
    def tags(self) -> frozenset[Tag]:
        return parse_wheel_filename(self.filename)[3] if self.is_wheel else frozenset()

    @cached_property
    def public_version(self) -> Version:
        """The version without its `+variant`."""
        return Version(Version(self.version).public)

    @property
    def content_hash(self) -> str:
        """The index's hash of the bytes. A nightly has none, and may be replaced under its name."""
        return self.sha256 or content_hash(self.filename, self.commit or self.url)

    def requirement(self, package: str) -> str:
        """The requirement that only this file meets."""
        return f"{package} @ {self.url}" + (f"#sha256={self.sha256}" if self.sha256 else "")


@dataclass(frozen=True)
class Build:
    """One installable version of the package under test. With no wheel, it cannot run here."""

    package: str
    version: str
    variant: str | None = None
    wheel: File | None = None
    commit: str | None = None
    reports_version: str | None = None  # its `__version__`, which may differ from the file's
    from_pytorch: bool = False  # whether PyTorch's own index has it, and not the package index

    def __str__(self) -> str:
        return f"{self.package} {self.version}"
