"""Nightlies by date, including those that the index does not list any more."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

from packaging.version import Version

from torchbisect.runners.builds.build import File

# About when each release's branch left main. For later releases, the day of release is used.
_BRANCH_CUTS = {
    Version("2.0"): date(2023, 2, 15),
    Version("2.1"): date(2023, 8, 28),
    Version("2.2"): date(2023, 12, 6),
    Version("2.3"): date(2024, 3, 11),
    Version("2.4"): date(2024, 6, 10),
    Version("2.5"): date(2024, 9, 9),
    Version("2.6"): date(2024, 12, 11),
    Version("2.7"): date(2025, 3, 11),
    Version("2.8"): date(2025, 6, 24),
    Version("2.9"): date(2025, 9, 9),
    Version("2.10"): date(2025, 12, 10),
    Version("2.11"): date(2026, 2, 16),
    Version("2.12"): date(2026, 4, 15),
    Version("2.13"): date(2026, 6, 10),
    Version("2.14"): date(2026, 8, 11),
}
_OLD_X86, _NEW_X86 = "linux_x86_64", "manylinux_2_28_x86_64"


def day_of(nightly: Version) -> int:
    """Return a nightly's date as the number YYYYMMDD."""
    return nightly.dev or 0


def date_of(version: Version) -> date | None:
    try:
        return date.fromisoformat(str(day_of(version)))
    except ValueError:
        return None


def guess_nightlies(
    newest: Version, known: Sequence[Version], releases: Sequence[File]
) -> list[Version]:
    """Return the nightlies that may exist besides the known ones, up to the minor of `newest`.

    A nightly has the version of the next release whose branch has not been cut yet. The version
    changes a few days after a cut, so a day near one is returned under both versions.
    """
    uploads = sorted(((f.uploaded, f.public_version) for f in releases if f.uploaded), reverse=True)
    released = {version: moment.date() for moment, version in uploads}
    guesses: list[Version] = []
    for minor in range(1, newest.minor + 1):
        previous, own = (Version(f"{newest.major}.{number}.0") for number in (minor - 1, minor))
        first, last = _cut(previous, released)[0], _cut(own, released)[1]
        days = (first + timedelta(number) for number in range((last - first).days + 1))
        # Known nightlies of other minors show more exactly where this one begins and ends.
        after = max((day_of(v) for v in known if v < previous), default=0)
        before = min((day_of(v) for v in known if v > own), default=math.inf)
        numbers = (int(f"{day:%Y%m%d}") for day in days)
        guesses += [Version(f"{own}.dev{number}") for number in numbers if after < number < before]
    return sorted({*guesses} - {*known})


def _cut(release: Version, released: Mapping[Version, date]) -> tuple[date, date]:
    """Return the first and the last day on which nightlies may have left this version."""
    if cut := _BRANCH_CUTS.get(release):
        return cut, cut + timedelta(7)
    if day := released.get(release):
        return day - timedelta(45), day - timedelta(10)
    return max(_BRANCH_CUTS.values()), datetime.now(UTC).date()


def renamed(patterns: Sequence[File], version: Version) -> list[File]:
    """Return the wheels that a nightly would have, given those of other builds, with no URLs."""
    files = {}
    for file in patterns:
        full = "+".join([str(version), *file.version.split("+")[1:]])
        python, abi, system = file.filename.removesuffix(".whl").split("-")[-3:]
        for each in _x86_tags(version) if system in (_OLD_X86, _NEW_X86) else [system]:
            name = f"{file.distribution}-{full}-{python}-{abi}-{each}.whl"
            files[name] = File(name, "", full)
    return list(files.values())


def _x86_tags(nightly: Version) -> list[str]:
    """The tag changed between the releases 2.5 and 2.7, on another day for each variant."""
    if nightly <= Version("2.5"):
        return [_OLD_X86]
    return [_NEW_X86, _OLD_X86] if nightly < Version("2.7") else [_NEW_X86]
