"""Check that uv saw healthy indexes while it resolved.

uv takes a 403 or a maintenance page for a package that has no versions. It then moves to older
versions of the packages that need it, and reports success.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.index import PackageIndex
from torchbisect.runners.builds.index_settings import local_path
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.parallel import in_parallel
from torchbisect.runners.common.progress import Progress

_CONNECTIONS = 8
# uv's log, where it finds no version of a package in a range, and where it cannot read a wheel.
_NOT_FOUND = re.compile(r"No compatible version found for: ([a-z0-9][a-z0-9-]*)")
# The second line names Python if a version needs a newer one, and uv then tries the next version.
_RANGE = re.compile(
    r"compatible version of ([a-z0-9-]+) \((.*)\)\n\w+ No compatible version found for: \1\s"
)
_UNREADABLE = re.compile(r"`([\w.-]+)==([^`]+)` has (?:an )?invalid")


@dataclass(frozen=True)
class IndexCheck:
    listed: set[str]  # packages that uv could not use, although they have files now
    refusal: str | None  # a 403 that may have hidden some files from uv
    unseen: list[File]  # listed files of a version that uv looked for in vain


def check_indexes(
    index: PackageIndex,
    web: Web,
    resolver_log: str,
    pinned: Collection[str],
    by_url: Collection[str],
    progress: Progress,
) -> IndexCheck:
    """Read again what uv could not use. Raises UnreachableError if an index is faulty.

    Among several indexes uv passes over a faulty one in silence, so all of `pinned` is read too.
    """
    unreadable = set(_UNREADABLE.findall(resolver_log))
    unusable = {*_NOT_FOUND.findall(resolver_log), *(name for name, _ in unreadable)}
    remote = [url for url in index.locations if not local_path(url)]
    is_merged = bool(remote) and len(index.locations) > 1
    names = sorted({*unusable, *(pinned if is_merged else ())} - {*by_url})
    index.forget_link_pages()
    listings = in_parallel(index.read_again, names, _CONNECTIONS, progress)
    files = dict(zip(names, listings, strict=True))
    for name, version in sorted(unreadable):
        wheels = [file for file in files.get(name, ()) if file.is_wheel and file.version == version]
        if wheels and not local_path(wheels[0].url):
            web.is_served(wheels[0].url)
    refusal = next((index.refusals[name] for name in names if name in index.refusals), None)
    unseen = [
        file
        for name, wanted in set(_RANGE.findall(resolver_log))
        for file in _within(wanted, files.get(name, ()))
        if (name, file.version) not in unreadable
    ]
    return IndexCheck({name for name in unusable if files.get(name)}, refusal, unseen)


def _within(uv_range: str, files: Iterable[File]) -> list[File]:
    """A range that is no plain specifier has gaps for versions that uv saw, so it gives nothing."""
    try:
        wanted = SpecifierSet("" if uv_range == "*" else uv_range)
    except InvalidSpecifier:
        return []
    return [f for f in files if not f.yanked and wanted.contains(f.version, prereleases=False)]
