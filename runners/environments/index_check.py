"""Check that uv saw healthy indexes while it resolved.

uv takes a 403 or a maintenance page for a package that has no versions. It then moves to older
versions of the packages that need it, and reports success.
"""

from collections.abc import Collection
from dataclasses import dataclass

from runners.builds.index import PackageIndex
from runners.builds.index_settings import local_path
from runners.builds.web import Web
from runners.common.parallel import in_parallel
from runners.common.progress import Progress
from runners.environments.uv_outages import packages_without_a_version, unreadable_versions

_CONNECTIONS = 8


@dataclass(frozen=True)
class IndexCheck:
    listed: set[str]  # packages that uv could not use, although they have files now
    refusal: str | None  # a 403 that may have hidden some files from uv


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
    unreadable = unreadable_versions(resolver_log)
    unusable = packages_without_a_version(resolver_log) | {name for name, _ in unreadable}
    remote = [url for url in index.locations if not local_path(url)]
    is_merged = bool(remote and index.locations[1:])
    names = sorted({*unusable, *(pinned if is_merged else ())} - {*by_url})
    listings = in_parallel(index.read_again, names, _CONNECTIONS, progress)
    files = dict(zip(names, listings, strict=True))
    for name, version in sorted(unreadable):
        wheels = [file for file in files.get(name, ()) if file.is_wheel and file.version == version]
        if wheels and not local_path(wheels[0].url):
            web.is_served(wheels[0].url)
    refusal = next((index.refusals[name] for name in names if name in index.refusals), None)
    return IndexCheck({name for name in unusable if files.get(name)}, refusal)
