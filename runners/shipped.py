"""Folders that ship with the code."""

from pathlib import Path

PROBE = Path(__file__).parent / "probe"


def shipped_folder(name: str) -> Path:
    """A top-level folder of the checkout, which the wheel carries inside this package."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name
