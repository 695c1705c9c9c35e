"""Nightlies by date, including those that the index does not list any more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from packaging.version import Version

from runners.builds.build import File


def day_of(nightly: Version) -> int:
    """Return a nightly's date as the number YYYYMMDD."""
    return nightly.dev or 0


def date_of(version: Version) -> date | None:
    try:
        return date.fromisoformat(str(day_of(version)))
    except ValueError:
        return None


def guess_versions(day: date, known: Sequence[Version], releases: Sequence[File]) -> list[Version]:
    """Return the versions that a day's nightly may have had, the likeliest first.

    A nightly has the version of the next release whose branch has not been cut yet. A branch is cut
    one to two months before its release, so near a cut either version can be right.
    """
    number = int(f"{day:%Y%m%d}")
    nearest = sorted(known, key=lambda version: abs(day_of(version) - number))[:1]
    later = {f.public_version for f in releases if f.uploaded and f.uploaded.date() > day}
    bases = [*sorted(v for v in later if v.micro == 0)[:3], *nearest]
    minors = [(base.major, base.minor) for base in bases]
    minors += [(base.major, base.minor - back) for base in nearest for back in (1, 2)]
    return [Version(f"{a}.{b}.0.dev{number}") for a, b in dict.fromkeys(minors) if b >= 0]


def renamed(templates: Sequence[File], version: Version) -> Iterator[File]:
    """Return another nightly's wheels renamed to this version. Their URLs are not set yet."""
    for file in templates:
        old = str(file.public_version)
        name, full = (text.replace(old, str(version)) for text in (file.filename, file.version))
        yield File(name, "", full)
        if "manylinux_2_28_x86_64" in name:  # the tag before 2.7
            yield replace(File(name, "", full), filename=name.replace("manylinux_2_28", "linux"))
