"""The system calls that Python's standard library lacks."""

from __future__ import annotations

import ctypes
import os
import struct

NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
BIND, RECURSIVE, PRIVATE, SLAVE = 0x1000, 0x4000, 0x40000, 0x80000
NO_SETUID_DEVICES_OR_PROGRAMS = 0x2 | 0x4 | 0x8
AT_FDCWD = -100
_DETACH, _AT_RECURSIVE, _READ_ONLY = 0x2, 0x8000, 0x1
_MOUNT_SETATTR, _LANDLOCK_RESTRICT_SELF = 442, 446  # the same on all processors
_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CAPABILITY_VERSION = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
    return result


def syscall(what: str, number: int, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return _checked(_libc.syscall(ctypes.c_long(number), *words), what)


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags), "cannot make namespaces")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    texts = [os.fsencode(text) or None for text in (source, target, kind, options)]
    result = _libc.mount(texts[0], texts[1], texts[2], ctypes.c_ulong(flags), texts[3])
    _checked(result, f"cannot mount {source or target}")


def unmount(target: str) -> None:
    """Detach a mount and all below it, even if they are in use."""
    _checked(_libc.umount2(os.fsencode(target), _DETACH), f"cannot unmount {target}")


def make_read_only(target: str, *, recursive: bool = True) -> None:
    change = struct.pack("QQQQ", _READ_ONLY, 0, 0, 0)
    flags = _AT_RECURSIVE if recursive else 0
    what = "cannot make a mount read-only"
    syscall(what, _MOUNT_SETATTR, AT_FDCWD, os.fsencode(target), flags, change, len(change))


def apply_landlock(ruleset: int) -> None:
    syscall("cannot apply Landlock", _LANDLOCK_RESTRICT_SELF, ruleset, 0)


def drop_privileges(kept: int) -> None:
    """Give up all capabilities but those in the mask `kept`, for the children too.

    Afterwards, no process of the same user can attach to this one.
    """
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot give up privileges")
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable, in two halves
    _checked(_libc.capget(header, sets), "cannot read capabilities")
    left = sets[1] & kept
    _checked(_libc.capset(header, (ctypes.c_uint32 * 6)(left, left)), "cannot drop capabilities")
    _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
