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
    """Return None if no release passes, or none fails. One that did both counts as failing.

    An untested release is allowed only if it lies between two that pass, or if it is older than all
    tested ones and the oldest of those passes. The caller must say that it is untested.
    """
    good = [release for release in releases if release in passing and release not in failing]
    if not good or not any(release in failing for release in releases):
        return None
    tested = [release for release in releases if release in passing or release in failing]

    def is_good(release: Version) -> bool:
        below = max((v for v in tested if v <= release), default=None)
        above = min((v for v in tested if v >= release), default=None)
        return above in good and (below is None or below in good)

    parts = [] if is_good(releases[0]) else [f">={good[0]}"]
    excluded = [v for v in releases if good[0] < v < good[-1] and not is_good(v)]
    for release in excluded:
        whole = all(v in excluded for v in releases if minor_of(v) == minor_of(release))
        parts.append(f"!={release.major}.{release.minor}.*" if whole else f"!={release}")
    if not is_good(releases[-1]):
        following = releases[releases.index(good[-1]) + 1]
        parts.append(f"<{following}" if following in failing else f"<={good[-1]}")
    return package + ",".join(dict.fromkeys(parts))


def shut_out(pin: str | None, releases: Sequence[Version]) -> list[Version]:
    return [v for v in releases if v not in Requirement(pin).specifier] if pin else []
