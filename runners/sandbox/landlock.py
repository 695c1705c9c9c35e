"""The Landlock rules of a run, for a machine that allows no namespaces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import py_landlock
from py_landlock import AccessFs, Scope

from torchbisect.runners.common.errors import SandboxError
from torchbisect.runners.sandbox.access import Access, devices

LEAST_ABI = 2  # the first one refuses each rename from one folder to another
_TRUNCATION_ABI, _SCOPES_ABI = 3, 6
_READ = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.READ_DIR
_WRITE_CONTENT = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
_ON_A_FILE = AccessFs.EXECUTE | AccessFs.READ_FILE | _WRITE_CONTENT
_MAKE_DEVICE = AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK
_ALL = ~AccessFs.IOCTL_DEV  # a GPU's driver works through ioctl, so that is left alone


def abi() -> int:
    """Return the kernel's version of Landlock, or raise SandboxError."""
    try:
        version: int = py_landlock.get_abi_version()
    except py_landlock.LandlockError as error:
        raise SandboxError(str(error)) from None
    if version < LEAST_ABI:
        raise SandboxError("this kernel's Landlock is too old")
    return version


def stops_signals() -> bool:
    return abi() >= _SCOPES_ABI


def writable_devices(access: Access) -> list[Path]:
    terminals = [] if access.hides_files else [Path("/dev/pts"), Path("/dev/ptmx")]
    return [*devices(), *terminals]


@contextmanager
def ruleset_for(access: Access) -> Iterator[int]:
    """Yield the descriptor of the rules, which the supervisor applies to itself."""
    handled = _ALL if access.hides_files else _ALL & ~_READ
    if abi() < _TRUNCATION_ABI:
        handled &= ~AccessFs.TRUNCATE
    scopes = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET if access.is_offline else Scope.SIGNAL
    rules = dict.fromkeys(access.readable, _READ)
    # CUDA names its threads through /proc. The guard keeps a run to the files of processes there.
    rules |= dict.fromkeys([*writable_devices(access), Path("/proc")], _READ | _WRITE_CONTENT)
    rules |= dict.fromkeys([access.own_files, *access.writable, Path("/dev/shm")], ~_MAKE_DEVICE)
    attributes = py_landlock.RulesetAttr(handled, 0, scopes if stops_signals() else 0)
    ruleset = py_landlock.create_ruleset(attributes)
    try:
        for path, rights in rules.items():
            with suppress(FileNotFoundError, PermissionError):
                _allow(ruleset, path, rights & handled)
        yield ruleset
    finally:
        os.close(ruleset)


def _allow(ruleset: py_landlock.RulesetFd, path: Path, rights: AccessFs) -> None:
    if not path.is_dir():
        rights &= _ON_A_FILE
    if rights:
        descriptor = os.open(path, os.O_PATH)
        try:
            py_landlock.add_rule(ruleset, py_landlock.PathBeneathAttr(rights, descriptor))
        finally:
            os.close(descriptor)
