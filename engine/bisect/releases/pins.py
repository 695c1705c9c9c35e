"""Choose a version specifier that excludes every release that failed or may fail."""

from collections.abc import Collection, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from torchbisect.runners.builds.versions import minor_of


def pin_specifier(
    package: str,
    releases: Sequence[Version],
    passing: Collection[Version],
    failing: Collection[Version],
) -> str | None:
    """An untested release counts as good only if the tested ones on both sides of it are."""
    good = [release for release in releases if release in passing]
    if not good:
        return None
    tested = [release for release in releases if release in passing or release in failing]

    def is_good(release: Version) -> bool:
        below = max((v for v in tested if v <= release), default=None)
        above = min((v for v in tested if v >= release), default=None)
        return all(neighbour in passing for neighbour in (below, above) if neighbour is not None)

    parts = [] if is_good(releases[0]) else [f">={good[0]}"]
    excluded = [v for v in releases if good[0] < v < good[-1] and not is_good(v)]
    for release in excluded:
        whole = all(v in excluded for v in releases if minor_of(v) == minor_of(release))
        parts.append(f"!={release.major}.{release.minor}.*" if whole else f"!={release}")
    if not is_good(releases[-1]):
        following = releases[releases.index(good[-1]) + 1]
        parts.append(f"<{following}" if following in failing else f"<={good[-1]}")
    return package + ",".join(dict.fromkeys(parts)) if parts else None


def shut_out(pin: str | None, releases: Sequence[Version]) -> list[Version]:
    return [v for v in releases if v not in Requirement(pin).specifier] if pin else []
