"""The versions that a report names."""

import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_NUMBER = r"v?(\d{1,20}\.\d{1,20}(?:[\w.+]{0,80}\w)?)"
_MOST_PACKAGES = 1000
_DUMPED = (
    rf"^[ \t]*\[pip3?] NAME=={_NUMBER}",
    rf"^[ \t]*(?:\[conda] +)?NAME(?:==| {{2,}}|\sVersion: ){_NUMBER}",
    rf"^[ \t*-]*NAME Version \(e\.g\.[^)\n]{{0,100}}\): *{_NUMBER}",  # an issue template's question
)
_MENTIONED = (
    r"(?<![\w/-])NAME(?:\[[\w,]+])?[*`]{0,5}(?:\.__version__| version)?[*`]{0,5}(?::| is| ?==?|-)?"
    rf"[*`]{{0,5}} ?[*`'\"]{{0,5}}{_NUMBER}"
)


def versions_named(text: str, names: Iterable[str], *, sure: bool = False) -> list[Version]:
    """Return the versions in an environment dump, or else, unless `sure`, all that are mentioned.

    A sentence is less reliable, since it may name the version that works. `names` are the package's
    spellings.
    """
    name = "|".join(re.sub(r"[-_.]", "[-_.]", each) for each in names)
    for form in _DUMPED if sure else (*_DUMPED, _MENTIONED):
        found = set()
        for number in re.findall(f"(?im){form.replace('NAME', f'(?:{name})')}", text):
            with suppress(InvalidVersion):
                found.add(Version(number))
        if found:
            return sorted(found)
    return []


def dumped_packages(text: str) -> dict[str, str]:
    """Return the published versions that `collect_env`, `pip freeze` or `pip list` has printed."""
    form = rf"(?m)^[ \t]*(?:\[(?:pip3?|conda)] +)?([A-Za-z][\w.-]{{0,60}})(?:==| {{2,}}){_NUMBER}"
    packages: dict[str, str] = {}
    for name, number in re.findall(form, text)[:_MOST_PACKAGES]:
        with suppress(InvalidVersion):
            if is_published(Version(number)):
                packages.setdefault(canonicalize_name(name), Version(number).public)
    return packages


def torch_of_reporter(text: str) -> str | None:
    """A nightly or a build from source counts as the release that it led to."""
    named = versions_named(text, ["torch", "pytorch"])
    if len(named) == 1:
        return named[0].base_version
    own_builds = set(re.findall(r"(?<![\w.])(2\.\d\d?\.0)(?:a0\+git|\.dev\d{8})", text))
    return own_builds.pop() if len(own_builds) == 1 else None


def is_published(version: Version) -> bool:
    """Return whether this looks like a published version, not a nightly or a source build."""
    is_variant = re.fullmatch(r"(cpu|cu\d|rocm|xpu|pt\d).*", version.local or "cpu")
    return bool(is_variant) and not version.is_devrelease
