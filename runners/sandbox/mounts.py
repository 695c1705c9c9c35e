"""The mounts that make up a run's view of the files, for a sandbox of namespaces."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchbisect.runners.sandbox.access import Access, devices

OWN_FILES = "/run/torchbisect"  # where a run sees its own folders
# /run has the sockets of the machine's services, so only these parts of it are shown.
_SHOWN_OF_RUN = ("/etc/resolv.conf", "/run/media", "/run/nvidia", "/run/opengl-driver")
_REPLACED = (Path("/run"), Path("/dev"))
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}
_MOST_LINKS = 40


@dataclass(frozen=True)
class Mount:
    """An `empty` folder is read-only, and one in `memory` is not. A `place` is only a folder."""

    kind: Literal["read", "write", "overlay", "empty", "memory", "terminals", "link", "place"]
    path: str
    source: str = ""  # for a link, its target; an overlay without one starts empty
    copies: tuple[str, ...] = ()


def mounts_for(access: Access, overlays: Mapping[Path, Iterable[Path]]) -> list[Mount]:
    """Return them in the order in which they are made."""
    writable = [path.resolve() for path in access.writable]
    if access.hides_files:
        mounts = [Mount("empty", "/"), Mount("place", "/proc")]
        mounts += [Mount("overlay", "/tmp"), Mount("overlay", "/var/tmp")]
        mounts += _shown(access.readable)
    else:
        mounts = [Mount("read", "/", "/"), Mount("empty", "/run")]
        for folder, copies in overlays.items():
            if not any(map(folder.is_relative_to, writable)):
                names = tuple(sorted(map(str, copies)))
                mounts.append(Mount("overlay", str(folder), str(folder), names))
        wanted = [*map(Path, _SHOWN_OF_RUN), *access.readable, *access.likely_written]
        mounts += _shown(filter(_is_replaced, wanted))
    mounts += [Mount("empty", "/dev"), Mount("memory", "/dev/shm"), Mount("terminals", "/dev/pts")]
    mounts += [Mount("read", str(device), str(device)) for device in devices()]
    mounts += [Mount("link", path, target) for path, target in _DEVICE_LINKS.items()]
    mounts += [Mount("write", str(path), str(path)) for path in writable]
    mounts.append(Mount("write", OWN_FILES, str(access.own_files)))
    return sorted(dict.fromkeys(mounts), key=lambda mount: mount.path.rstrip("/").count("/"))


def _is_replaced(path: Path) -> bool:
    real = path.resolve()
    return real != Path("/dev/shm") and any(folder in real.parents for folder in _REPLACED)


def _shown(paths: Iterable[Path]) -> Iterator[Mount]:
    """Show these paths read-only, with the links that lead to them."""
    links: dict[str, str] = {}
    real = {_follow(str(path), links) for path in paths if os.path.exists(path)}  # noqa: PTH110

    def is_inside_another(path: str) -> bool:
        return any(path.startswith(f"{other}/") for other in real)

    for path in sorted(real):
        if not is_inside_another(path):
            yield Mount("read", path, path)
    for path, target in links.items():
        if not is_inside_another(path):
            yield Mount("link", path, target)


def _follow(path: str, links: dict[str, str]) -> str:
    """Return the real path, and add each link on the way to `links`."""
    here, pending, followed = "", path.split("/"), 0
    while pending:
        name = pending.pop(0)
        if name == "..":
            here = here.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{here}/{name}"
            if os.path.islink(step) and followed < _MOST_LINKS:  # noqa: PTH114
                links[step] = target = os.readlink(step)  # noqa: PTH115
                here = "" if target.startswith("/") else here
                pending, followed = [*target.split("/"), *pending], followed + 1
            else:
                here = step
    return here
