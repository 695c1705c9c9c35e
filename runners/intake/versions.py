"""The versions that a report names."""

import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

_NUMBER = r"v?(\d+\.\d+(?:[\w.+]*\w)?)"
# The surest first: an environment dump, then an install line or a listing, then a sentence.
_FORMS = (
    rf"^\s*\[pip3?] NAME=={_NUMBER}",
    rf"^\s*(?:\[conda] +)?NAME(?:==| {{2,}}|\nVersion: ){_NUMBER}",
    rf"(?<![\w-])NAME(?:\[[\w,]+])?=={_NUMBER}",
    (
        rf"(?<![\w/-])NAME[*`]*(?:\.__version__| version)?[*`]*(?::| is| ?=|-)?"
        rf"[*`]* ?[*`'\"]*{_NUMBER}"
    ),
)


def versions_named(text: str, names: Iterable[str]) -> list[Version]:
    """Those of the surest form in which the package is named at all. `names` are its spellings."""
    name = "|".join(re.sub(r"[-_.]", "[-_.]", each) for each in names)
    for form in _FORMS:
        found = set()
        for number in re.findall(f"(?im){form.replace('NAME', f'(?:{name})')}", text):
            try:
                found.add(Version(number))
            except InvalidVersion:
                continue
        if found:
            return sorted(found)
    return []


def is_published(version: Version) -> bool:
    """A build from source says so in its version, and no index has it."""
    is_variant = re.fullmatch(r"(cpu|cu\d|rocm|xpu|pt\d).*", version.local or "cpu")
    return bool(is_variant) and not version.is_devrelease
