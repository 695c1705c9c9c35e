"""Folders that ship with the code."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]  # in a checkout, torchbisect/runners is a link
PROBE = _PACKAGE / "probe"


def shipped_folder(name: str) -> Path:
    """Find a top-level folder of the checkout.

    Once installed, it is inside the package `torchbisect.runners`.
    """
    in_wheel = _PACKAGE / "_shipped" / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name
