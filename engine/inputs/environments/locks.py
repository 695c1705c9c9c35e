"""Read uv.lock, poetry.lock and pylock.toml."""

from typing import Any

from packaging.markers import Marker

from torchbisect.engine.inputs.environments.snapshot import Snapshot

_NOT_FROM_AN_INDEX = {"editable", "virtual", "directory", "git", "vcs", "file", "path"}


def read_lock(lock: dict[str, Any], snapshot: Snapshot) -> None:
    """A lock for many platforms may list a package more than once, and markers choose one."""
    for entry in lock.get("package") or lock.get("packages") or ():
        source = entry.get("source", {})
        is_local = _NOT_FROM_AN_INDEX & {*source, source.get("type"), *entry}
        if is_local or "version" not in entry:
            snapshot.local.append(entry["name"])
        elif _applies(entry, snapshot):
            snapshot.add(entry["name"], entry["version"])


def _applies(entry: dict[str, Any], snapshot: Snapshot) -> bool:
    """Any one of its markers is enough. A marker about extras or groups counts as true."""
    given = entry.get("resolution-markers") or entry.get("markers") or entry.get("marker") or ()
    if isinstance(given, str):
        given = [given]
    texts = given.values() if isinstance(given, dict) else given
    return not texts or any(
        "extra" in text
        or "dependency_groups" in text
        or Marker(text).evaluate(snapshot.marker_values())
        for text in texts
    )
