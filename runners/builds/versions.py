"""Choose the builds that a VERSIONS argument names, such as `2.7`, `2.6..2.9` or `latest`."""

import re
from collections.abc import Iterable
from datetime import date

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchbisect.runners.builds.catalog import Catalog
from torchbisect.runners.builds.installed import InstalledCatalog
from torchbisect.runners.builds.nightlies import day_of
from torchbisect.runners.builds.packages import PackageCatalog
from torchbisect.runners.builds.version_text import Item, Range, bare_version, parse_versions
from torchbisect.runners.common.errors import BadInputError

Listing = Catalog | PackageCatalog
AnyCatalog = Listing | InstalledCatalog


def minor_of(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def newest_patches(releases: Iterable[Version]) -> list[Version]:
    return list({minor_of(release): release for release in sorted(releases)}.values())


def with_patches_between(versions: list[Version], catalog: AnyCatalog) -> list[Version]:
    """Add the other patch releases of these minor ones, from the first version to the last."""
    minors = set(map(minor_of, versions))
    inside = (each for each in catalog.releases() if versions[0] < each < versions[-1])
    return sorted({*versions, *(each for each in inside if minor_of(each) in minors)})


def stands_for(given: str | None, version: Version | str | None) -> bool:
    """Return whether a short version covers a full one: 2.8 covers 2.8.1, but not 2.80."""
    return f"{version}.".startswith(f"{given}.")


def select_versions(text: str, catalog: AnyCatalog) -> list[Version]:
    """Return the versions that a list names, oldest first."""
    if isinstance(catalog, InstalledCatalog):
        return _select_installed(text, catalog)
    items = parse_versions(text, catalog.package)
    return sorted({version for item in items for version in _select(item, catalog)})


def select_version(text: str, catalog: AnyCatalog) -> Version:
    version, *others = select_versions(text, catalog)
    if others:
        raise BadInputError(f"{text!r} names {len(others) + 1} versions, where one is needed")
    return version


def _select_installed(text: str, catalog: InstalledCatalog) -> list[Version]:
    """An environment is named as it was given, or by the version of its torch."""
    if text in catalog.given:
        return [catalog.given[text]]
    versions, found = catalog.releases(), set()
    for item in map(str.strip, re.split("[,;]", text)):
        exact = [v for v in versions if item in ("all", str(v))]
        loose = [v for v in versions if stands_for(bare_version(item, catalog.package), v.public)]
        known = ", ".join(map(str, versions))
        found |= {
            *_require_any(exact or loose, f"no {catalog.flag} has torch {item}. They have {known}.")
        }
    return sorted(found)


def _select(item: Item, catalog: Listing) -> list[Version]:
    match item:
        case Version():
            return _select_one(item, catalog)
        case Range():
            return _select_range(item, catalog)
        case SpecifierSet():  # before the words, since it raises if it is compared with one
            return _select_specified(item, catalog)
        case "all":
            return catalog.releases()
        case "latest":
            return catalog.releases()[-1:]
        case "rc":
            newest = catalog.candidates()[-1:]
            return _require_any(newest, _none_listed("release candidate", catalog))
    return [_nightly(item if isinstance(item, date) else None, catalog)]


def _select_one(wanted: Version, catalog: Listing) -> list[Version]:
    if wanted.is_prerelease:
        listed = catalog.nightlies() if wanted.is_devrelease else catalog.candidates()
        why = f". It may be on PyTorch's index, but {catalog.problem}" if catalog.problem else ""
        absent = f"{catalog.package} {wanted} is not listed{why}"
        return _require_any([v for v in listed if v == wanted], absent)
    releases = catalog.releases()
    if len(wanted.release) == 2:
        found = [v for v in newest_patches(releases) if minor_of(v) == minor_of(wanted)]
    else:
        found = [v for v in releases if v == wanted]
    if not found and catalog.is_yanked(wanted):
        raise BadInputError(
            f"{catalog.package} {wanted} was yanked. {_newest_releases_hint(releases)}"
        )
    return _require_any(
        found, f"there is no {catalog.package} {wanted}. {_newest_releases_hint(releases)}"
    )


def _select_range(item: Range, catalog: Listing) -> list[Version]:
    low, top = item.low, item.high
    releases = catalog.releases()
    inside = [v for v in releases if not low or v >= low]
    if top:
        whole_minor = len(top.release) == 2
        inside = [v for v in inside if v <= top or (whole_minor and minor_of(v) == minor_of(top))]
    return _require_any(
        newest_patches(inside),
        f"no release of {catalog.package} is within {item}. {_newest_releases_hint(releases)}",
    )


def _select_specified(item: SpecifierSet, catalog: Listing) -> list[Version]:
    """Like a range, it takes the newest patch of each minor release that fits."""
    releases = catalog.releases()
    if fitting := newest_patches(item.filter(releases)):
        return fitting
    parts = sorted(map(str, item))
    if len(parts) > 1 and all(any(SpecifierSet(part).filter(releases)) for part in parts):
        raise BadInputError(
            f"no release of {catalog.package} is {' and '.join(parts)} at once. "
            f"For the releases that fit any of these, write '{'; '.join(parts)}'."
        )
    raise BadInputError(
        f"no release of {catalog.package} fits {item}. {_newest_releases_hint(releases)}"
    )


def _nightly(day: date | None, catalog: Listing) -> Version:
    """The nightly of that day, or the newest."""
    nightlies = _require_any(catalog.nightlies(), _none_listed("nightly", catalog))
    if day is None:
        assert isinstance(catalog, Catalog)
        catalog.say_if_old(nightlies[-1])
        return nightlies[-1]
    number = int(f"{day:%Y%m%d}")
    if found := [version for version in nightlies if day_of(version) == number]:
        return found[-1]
    if unlisted := catalog.unlisted_nightly(day):
        return unlisted
    before = [version for version in nightlies if day_of(version) < number][-1:]
    after = [version for version in nightlies if day_of(version) > number][:1]
    absent = f"there is no nightly-{day}"
    if catalog.problem:
        absent = f"nightly-{day} is not known here, and {catalog.problem}"
    raise BadInputError(f"{absent}. Nearest: {', '.join(map(str, before + after))}.")


def _none_listed(kind: str, catalog: Listing) -> str:
    problem = catalog.problem or catalog.refusal
    return f"no {kind} of {catalog.package} is listed" + (
        f": they are on PyTorch's index, but {problem}" if problem else ""
    )


def _require_any(versions: list[Version], otherwise: str) -> list[Version]:
    if not versions:
        raise BadInputError(otherwise)
    return versions


def _newest_releases_hint(releases: list[Version]) -> str:
    return f"The newest releases are {', '.join(map(str, newest_patches(releases)[-8:]))}."
