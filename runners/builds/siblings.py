"""Wheels that must come from the same index as a build, such as its triton and torchvision."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.version import Version

from runners.builds.build import Build, File, Kind
from runners.builds.nightlies import day_of
from runners.builds.pytorch_index import PyTorchIndex
from runners.builds.variants import CPU

_LIBRARIES = ("torchvision", "torchaudio")  # often needed indirectly
_TRITON = ("triton", "pytorch-triton")


@dataclass
class Siblings:
    """Input for the resolver, which prefers a `+variant` wheel to a plain one of that version."""

    files: list[File] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)


def find_siblings(index: PyTorchIndex, build: Build, named: Iterable[str]) -> Siblings:
    """Find the wheels that go with a build. `named` are the packages that a repro asks for."""
    siblings = Siblings()
    if not (build.from_pytorch and build.variant):
        return siblings
    version, named = Version(build.version), set(named) - {build.package}
    channel = Kind.of(version)
    if channel is not Kind.RELEASE and build.variant != CPU:  # torch pins the one that it needs
        for package in _TRITON:
            siblings.files += index.files(channel, build.variant, package)
    libraries = {*_LIBRARIES, *(name for name in named if name.startswith("torch"))}
    for package in sorted(libraries) if named else ():
        files = index.files(channel, build.variant, package)
        if channel is Kind.NIGHTLY:
            files = [file for file in files if day_of(file.public_version) == day_of(version)]
            siblings.constraints += [f"{package}=={file.public_version}" for file in files[-1:]]
        siblings.files += files
    return siblings
