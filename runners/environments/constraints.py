"""What torch needs that its wheels do not declare."""

from packaging.version import Version

# torch imports without these, but needs them for `Tensor.numpy` and for compiling C++.
COMPANIONS = ("numpy", "setuptools")

_KNOWN = [
    ("2.3", "numpy<2"),  # older wheels were built against NumPy 1
    ("2.2", "setuptools<70"),  # older cpp_extension imports pkg_resources.packaging
]


def known_constraints(torch_version: str) -> list[str]:
    base = Version(Version(torch_version).base_version)
    return [constraint for before, constraint in _KNOWN if base < Version(before)]
