"""Make a run's namespaces, and the tree of mounts that becomes its root."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import socket
import stat
import struct
from typing import Any

from . import kernel
from .paths import is_below

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
# Root could change the whole machine through these parts of /proc.
_KERNEL_SETTINGS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "asound", "driver")


def enter_namespaces(*, offline: bool, follows_mounts: bool) -> bool:
    """Return whether that took a user namespace, in which other owners have no ids.

    With `follows_mounts`, folders that are mounted later appear too, as an automounter's do.
    """
    flags = kernel.NEW_MOUNTS | kernel.NEW_PIDS | kernel.NEW_IPC
    if offline:
        flags |= kernel.NEW_NETWORK | kernel.NEW_HOSTNAME
    try:
        kernel.unshare(flags)
        has_own_users = False
    except PermissionError:
        _enter_with_own_users(flags)
        has_own_users = True
    propagation = kernel.SLAVE if follows_mounts else kernel.PRIVATE
    kernel.mount("", "/", flags=kernel.RECURSIVE | propagation)
    if offline:
        socket.sethostname("localhost")  # the ranks of a job find each other by this name
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return has_own_users


def _enter_with_own_users(flags: int) -> None:
    user, group = os.geteuid(), os.getegid()
    kernel.unshare(flags | kernel.NEW_USERS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


class View:
    """The files as a run sees them. The plan's mounts are in order, parents first."""

    def __init__(self, plan: dict[str, Any], *, has_own_users: bool) -> None:
        self.root = f"{plan['folder']}/root"
        self.uppers: dict[str, str] = {}  # where the writes of each overlay go, by its path
        self._folder = plan["folder"]
        self._mounts = plan["mounts"]
        self._has_own_users = has_own_users
        self._count = 0

    def build(self) -> None:
        os.mkdir(self.root)
        for mount in self._mounts:
            self._attach(mount)
        for mount in self._mounts:
            if mount["kind"] == "empty":
                kernel.make_read_only(self._inside(mount["path"]), recursive=False)

    def enter(self) -> None:
        """Make it the root. Only a process in the new pid namespace can mount its /proc."""
        proc = self._inside("/proc")
        kernel.mount("proc", proc, "proc", kernel.NO_SETUID_DEVICES_OR_PROGRAMS)
        for name in _KERNEL_SETTINGS:
            if os.path.exists(path := f"{proc}/{name}"):
                kernel.mount(path, path, flags=kernel.BIND)
                kernel.make_read_only(path)
        os.chroot(self.root)  # which also denies the run a user namespace of its own
        os.chdir("/")

    def reset(self) -> None:
        """Replace each overlay that was written to with a clean one."""
        for path, upper in sorted(self.uppers.items()):
            if self.uppers.get(path) == upper and os.listdir(upper):
                kernel.unmount(self._inside(path))
                for mount in self._mounts:
                    if is_below(mount["path"], path):
                        self._attach(mount)
                shutil.rmtree(upper, ignore_errors=True)

    def detach(self) -> None:
        """Raises OSError unless the view is gone, so that no removal can reach through it."""
        kernel.unmount(self.root)
        os.rmdir(self.root)

    def _inside(self, path: str) -> str:
        return self.root + path.rstrip("/")

    def _attach(self, mount: dict[str, Any]) -> None:
        kind, source, target = mount["kind"], mount["source"], self._inside(mount["path"])
        self._make_place(mount)
        if kind in ("read", "write"):
            kernel.mount(source, target, flags=kernel.BIND | kernel.RECURSIVE)
            if kind == "read":
                kernel.make_read_only(target)
        elif kind in ("empty", "memory"):
            mode = "0755" if kind == "empty" else "1777"
            kernel.mount("tmpfs", target, "tmpfs", options=f"mode={mode}")
        elif kind == "terminals":
            with contextlib.suppress(OSError):  # few programs need one
                kernel.mount("devpts", target, "devpts", options="newinstance,ptmxmode=0666")
        elif kind == "overlay":
            self._overlay(mount, target)

    def _make_place(self, mount: dict[str, Any]) -> None:
        """Make the link, or the file or folder to mount on, where it is missing."""
        target = self._inside(mount["path"])
        if os.path.lexists(target):
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if mount["kind"] == "link":
            os.symlink(mount["source"], target)
        elif mount["source"] and not os.path.isdir(mount["source"]):
            open(target, "x").close()
        else:
            os.mkdir(target)

    def _overlay(self, mount: dict[str, Any], target: str) -> None:
        """The writes go to the disk if its file system can take them, and else to memory.

        If neither works, the folder stays read-only, and the guard reports a write to it.
        """
        if not mount["source"]:  # an empty folder, apart from the places of what is mounted in it
            for inner in self._mounts:
                if is_below(inner["path"], mount["path"]):
                    self._make_place(inner)
        self.uppers.pop(mount["path"], None)
        for in_memory in (False, True):
            self._count += 1
            layer = f"{self._folder}/layer-{self._count}"
            os.mkdir(layer)
            with contextlib.suppress(OSError):
                if in_memory:
                    kernel.mount("tmpfs", layer, "tmpfs")
                self._mount_overlay(mount, layer, target)
                self.uppers[mount["path"]] = f"{layer}/upper"
                return

    def _mount_overlay(self, mount: dict[str, Any], layer: str, target: str) -> None:
        lower, upper, work = mount["source"] or target, f"{layer}/upper", f"{layer}/work"
        os.mkdir(upper)
        os.mkdir(work)
        for name in mount["copies"]:  # an overlay cannot copy what has an owner with no id here
            _copy(f"{lower}/{name}", f"{upper}/{name}")
        os.chmod(upper, _mode_as_owner(lower) if mount["source"] else 0o1777)
        escaped = [
            path.replace("\\", "\\\\").replace(",", "\\,").replace(":", "\\:")
            for path in (lower, upper, work)
        ]
        # Without `volatile`, the end of each run would wait for all writes to reach the disk.
        options = "lowerdir={},upperdir={},workdir={},volatile".format(*escaped)
        if self._has_own_users:
            options += ",userxattr"
        kernel.mount("overlay", target, "overlay", options=options)


def _copy(source: str, target: str) -> None:
    if os.path.isdir(source) and not os.path.islink(source):
        os.makedirs(target, exist_ok=True)
    elif os.path.lexists(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)


def _mode_as_owner(folder: str) -> int:
    """The top of an overlay belongs to the user, who must gain no right to write by that."""
    mode = stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU
    return mode if os.access(folder, os.W_OK) else mode & ~stat.S_IWUSR
