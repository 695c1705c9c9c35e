"""The system calls that a run must ask the guard about, and the seccomp filter that stops them."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Collection

from . import kernel

# Each call's number on x86-64, and on 64-bit Arm if it exists there.
NUMBERS = {
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "symlink": (88, None), "symlinkat": (266, 36), "link": (86, None), "linkat": (265, 37),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None), "truncate": (76, 45),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466), "file_setattr": (469, 469), "io_uring_setup": (425, 425),
    "socket": (41, 198), "connect": (42, 203),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "pidfd_open": (434, 434),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "seccomp": (317, 277),
}  # fmt: skip
# For each call that changes a file: what it does, and which of its arguments are the folder's
# descriptor and the path. For a rename or a link, the new name follows in the same form.
WRITES: dict[str, tuple[str, int | None, int | None]] = {
    **dict.fromkeys(["open", "creat"], ("open", None, 0)),
    "openat": ("open", 0, 1),
    **dict.fromkeys(["mkdir", "mknod"], ("create", None, 0)),
    **dict.fromkeys(["mkdirat", "mknodat"], ("create", 0, 1)),
    "symlink": ("create", None, 1),
    "symlinkat": ("create", 1, 2),
    "link": ("link", None, 0),
    "linkat": ("link", 0, 1),
    **dict.fromkeys(["unlink", "rmdir"], ("remove", None, 0)),
    "unlinkat": ("remove", 0, 1),
    "rename": ("rename", None, 0),
    **dict.fromkeys(["renameat", "renameat2"], ("rename", 0, 1)),
    **dict.fromkeys(["truncate", "chmod", "chown", "utime", "utimes"], ("change", None, 0)),
    **dict.fromkeys(["setxattr", "removexattr"], ("change", None, 0)),
    **dict.fromkeys(["lchown", "lsetxattr", "lremovexattr"], ("change link", None, 0)),
    **dict.fromkeys(["fchmodat", "fchmodat2", "fchownat"], ("change", 0, 1)),
    **dict.fromkeys(["futimesat", "utimensat"], ("change", 0, 1)),
    **dict.fromkeys(["fchmod", "fchown", "fsetxattr", "fremovexattr"], ("change", 0, None)),
}
NO_FOLLOW_ARGUMENT = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3}
OPEN_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
SIGNALS = ("kill", "tkill", "tgkill", "pidfd_open", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
KEYRING = ("add_key", "request_key", "keyctl")
# These would get past the guard. Programs fall back to the older calls, as on an older kernel.
_UNSEEN = ("openat2", "io_uring_setup", "setxattrat", "removexattrat", "file_setattr")
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column, and audit's name
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _AND, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER, _PROCESSOR, _ARGUMENTS = 0, 4, 16  # places in what the filter is given
_X32 = 0x40000000
_SET_FILTER, _NO_SLOW_MITIGATION, _WITH_LISTENER, _UNINTERRUPTED = 1, 0x4, 0x8, 0x20
Instruction = tuple[int, int, int, int]  # the operation, two jumps, and a value


def numbers() -> dict[str, int]:
    """Return the numbers of the calls that this processor has."""
    machine = os.uname().machine
    if machine not in _PROCESSORS:
        raise OSError(errno.ENOSYS, f"the system calls of {machine} are not known")
    column = _PROCESSORS[machine][0]
    return {name: number for name, pair in NUMBERS.items() if (number := pair[column])}


def make_filter(asked: Collection[str], absent: Collection[str], *, only_tcp: bool) -> bytes:
    """The calls in `asked` wait for the guard, and those in `absent` fail."""
    known, missing = numbers(), _return(_FAIL | errno.ENOSYS)
    program = [(_LOAD, 0, 0, _PROCESSOR), (_IF_EQUAL, 1, 0, _PROCESSORS[os.uname().machine][1])]
    program += [missing, (_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), missing]
    rules = {name: [_return(_ASK)] for name in asked}
    rules.update({name: [missing] for name in (*absent, *_UNSEEN)})
    for name, place in OPEN_FLAGS_ARGUMENT.items():
        rules[name] = [_load(place), (_IF_ANY_BIT, 0, 1, _WRITING), _return(_ASK), _return(_ALLOW)]
    if only_tcp:
        rules["socket"] = _only_tcp()
    for name, rule in rules.items():
        if name in known:
            program += [(_IF_EQUAL, 0, len(rule), known[name]), *rule]
    return b"".join(struct.pack("HBBI", *each) for each in [*program, _return(_ALLOW)])


def _only_tcp() -> list[Instruction]:
    """A datagram needs no `connect`, so the guard would not see where it goes."""
    allow = _return(_ALLOW)
    rule = [_load(0), (_IF_EQUAL, 0, 1, socket.AF_UNIX), allow]
    rule += [(_IF_EQUAL, 0, 1, socket.AF_NETLINK), allow]  # it lists the interfaces
    rule += [_load(1), (_AND, 0, 0, 0xF), (_IF_EQUAL, 0, 1, socket.SOCK_STREAM), allow]
    return [*rule, _return(_FAIL | errno.ENETUNREACH)]


def _load(argument: int) -> Instruction:
    return _LOAD, 0, 0, _ARGUMENTS + 8 * argument


def _return(action: int) -> Instruction:
    return _RETURN, 0, 0, action


def install_filter(program: bytes) -> int:
    """Filter this process and its children. Returns the descriptor on which their calls arrive."""
    memory = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(memory))
    call = "cannot install a seccomp filter", numbers()["seccomp"], _SET_FILTER
    flags = _NO_SLOW_MITIGATION | _WITH_LISTENER
    try:
        return kernel.syscall(*call, flags | _UNINTERRUPTED, header)
    except OSError:  # Linux has that flag from 5.19
        return kernel.syscall(*call, flags, header)
