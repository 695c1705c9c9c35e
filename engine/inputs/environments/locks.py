"""Read uv.lock, poetry.lock and pylock.toml."""

import re
import sys
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchbisect.engine.inputs.environments.snapshot import Snapshot
from torchbisect.engine.inputs.environments.uv_lock import read_uv_lock
from torchbisect.runners.common.limits import PACKAGES

Entry = dict[str, Any]
_NOT_FROM_AN_INDEX = {"editable", "virtual", "directory", "git", "vcs", "file", "path"}
_OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_MOST_EXTRAS = 30  # in one marker


def read_lock(text: str, lock: dict[str, Any], snapshot: Snapshot) -> None:
    metadata, entries = lock.get("metadata", {}), []
    _choose_python(lock.get("requires-python") or metadata.get("python-versions", "*"), snapshot)
    for entry in lock.get("package") or lock.get("packages") or ():
        source = entry.get("source", {})
        if _NOT_FROM_AN_INDEX & {*source, source.get("type"), *entry} or "version" not in entry:
            snapshot.local.append(entry["name"])
        else:
            entries.append(entry)
    PACKAGES.require(len({entry["name"] for entry in entries}), snapshot.origin)
    if "version" in lock:
        read_uv_lock(text, lock, snapshot)
    elif metadata and Version(metadata.get("lock-version", "1")) < Version("2.1"):
        _read_without_markers(entries, snapshot)
    else:
        _read_with_markers(entries, snapshot)


def _choose_python(allowed: str, snapshot: Snapshot) -> None:
    """Markers are read for our own Python, unless the lock does not cover it."""

    def is_allowed(python: str) -> bool:
        return any(_allows(allowed, f"{python}.{patch}") for patch in (0, 99))

    if not snapshot.python and not is_allowed(_OWN_PYTHON):
        nearest = sorted(range(8, 30), key=lambda minor: abs(minor - sys.version_info.minor))
        snapshot.python = next(filter(is_allowed, (f"3.{minor}" for minor in nearest)), None)


def _read_with_markers(entries: list[Entry], snapshot: Snapshot) -> None:
    for entry in entries:
        given = entry.get("markers") or entry.get("marker") or ""
        texts = given.values() if isinstance(given, dict) else [given]  # Poetry's, by group
        if extra := next(filter(None, (_holds_with(text, snapshot) for text in texts)), None):
            snapshot.add_optional(entry["name"], entry["version"], extra)
    for name, versions in snapshot.optional.items():
        if len(versions) == 1:
            snapshot.packages[name] = next(iter(versions))


def _read_without_markers(entries: list[Entry], snapshot: Snapshot) -> None:
    """Poetry before 2.0 kept markers only on the edges, and the project's own in another file."""
    python = f"{snapshot.python or _OWN_PYTHON}.99"
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        if _allows(entry.get("python-versions", "*"), python):
            by_name.setdefault(canonicalize_name(entry["name"]), []).append(entry)
    edges = _edges(entries, snapshot)
    reached = by_name.keys() - edges.keys()
    while more := {n for n in edges.keys() - reached if any(e[0] in reached for e in edges[n])}:
        reached |= more
    doubtful = []
    for name, candidates in by_name.items():
        wanted = {text for source, text in edges.get(name, ()) if source in reached}
        versions = {Version(entry["version"]) for entry in candidates}
        fitting = [v for v in versions if all(_allows(text, str(v)) for text in wanted)]
        chosen = max(fitting or versions)
        if name not in reached:  # unless the project itself asks for it
            snapshot.add_optional(name, str(chosen), "another platform")
            continue
        snapshot.add(name, str(chosen))
        if len({version.public for version in fitting or versions}) > 1:
            doubtful.append(f"{name} {chosen}")
    if doubtful:
        snapshot.notes.append(
            f"{snapshot.origin} does not say which version of some packages fits this machine, so "
            f"the newest was taken: {', '.join(doubtful)}. The output of `pip freeze` is exact."
        )


def _edges(entries: list[Entry], snapshot: Snapshot) -> dict[str, list[tuple[str, str]]]:
    """For each dependency: the packages that need it on this machine, with their constraints."""
    edges: dict[str, list[tuple[str, str]]] = {}
    for entry in entries:
        for name, given in entry.get("dependencies", {}).items():
            incoming = edges.setdefault(canonicalize_name(name), [])
            for each in given if isinstance(given, list) else [given]:
                edge = {"version": each} if isinstance(each, str) else each
                if _holds_with(edge.get("markers", ""), snapshot):
                    incoming.append((canonicalize_name(entry["name"]), edge.get("version", "*")))
    return edges


def _holds_with(text: str, snapshot: Snapshot) -> str | None:
    """Return with which extra or group a marker holds here, or None if it never does."""
    if not text:
        return "no extra"
    marker = Marker(text)
    words = re.findall(r"""["']([\w.-]+)["']""", text) if re.search("extra|groups", text) else []
    for word in ["", *list(dict.fromkeys(words))[:_MOST_EXTRAS]]:
        chosen = {"extra": word, "extras": {word}, "dependency_groups": {word}}
        if marker.evaluate({**snapshot.marker_values(), **chosen}):
            return f"the extra {word}" if word else "no extra"
    return None


def _allows(constraint: str, version: str) -> bool:
    """Poetry writes `||` for "or", and no `==`. Its `^` and `~` are read as lower bounds."""
    for part in constraint.split("||"):
        text = re.sub(r"^\s*(?=\d)", "==", re.sub(r"\^|~(?!=)", ">=", part))
        try:
            if SpecifierSet(text).contains(version, prereleases=True):
                return True
        except InvalidSpecifier:  # such as `*`
            return True
    return False
