"""The files that a stranger's code may read: the system's, and those of its Python."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchbisect.runners.common.package_data import PROBE

_SYSTEM = (
    *("usr", "bin", "sbin", "lib*", "sys", "nix/store", "gnu/store"),
    *("opt/rh", "opt/rocm*", "opt/intel", "opt/nvidia", "opt/hpcx"),
    *("run/nvidia", "run/opengl-driver"),
)
# The rest of /etc can hold the logins of proxies and indexes, and root's keys.
_SETTINGS = (
    *("ld.so.*", "alternatives", "passwd", "group", "nsswitch.conf", "hosts", "localtime"),
    *("*-release", "debian_version", "protocols", "services", "mime.types", "python3*", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "OpenCL", "libibverbs.d", "nccl.conf"),
)
# The top of a prefix can be a project, or hold the settings of pip and conda.
_PARTS_OF_A_PREFIX = ("bin", "lib*", "include", "*-linux-gnu", "targets", "pyvenv.cfg")
_COMPILERS = {"CC": "gcc", "CXX": "g++"}


@dataclass(frozen=True)
class Installation:
    """Where a Python and its packages are."""

    executable: Path
    prefixes: Sequence[Path]
    source_folders: Sequence[Path] = ()  # on its path but outside them, as an editable install is

    @classmethod
    def of_base(cls, python: Path) -> "Installation":
        """Describe a Python that is not a virtual environment's."""
        return cls(python, [python.resolve().parents[1]])


def readable_by_strangers(installation: Installation, private: Collection[Path]) -> list[Path]:
    """`private` are the user's folders, which stay hidden even inside the system's."""
    system = [*_found(Path("/"), _SYSTEM), *_found(Path("/etc"), _SETTINGS)]
    hidden = {folder.resolve() for folder in private} - {path.resolve() for path in system}
    shared = [*system, *_toolchain(hidden)]
    paths = [part for path in shared for part in _without(path, hidden)]
    for prefix in (*installation.prefixes, Path(sys.base_prefix)):  # the last is the supervisor's
        paths += _found(prefix, _PARTS_OF_A_PREFIX)
    for folder in installation.source_folders:
        paths += filter(_can_be_imported, _found(folder, ["[!.]*"]))
    return [*paths, installation.executable, PROBE.parent]


def _toolchain(hidden: Collection[Path]) -> Iterator[Path]:
    for variable, usual in _COMPILERS.items():
        if program := shutil.which(os.environ.get(variable) or usual):
            yield Path(program).absolute()
            prefix = Path(program).resolve().parent.parent
            if prefix not in hidden:
                yield from _found(prefix, _PARTS_OF_A_PREFIX)
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(variable):
            yield from _found(Path(os.environ[variable]), (*_PARTS_OF_A_PREFIX, "nvvm"))
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        if folder.startswith("/"):
            yield Path(folder)


def _found(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.absolute().glob(pattern)]


def _without(path: Path, hidden: Collection[Path]) -> Iterator[Path]:
    real = path.resolve()
    if real in hidden:
        return
    if any(folder.is_relative_to(real) for folder in hidden):
        for inner in _found(path, ["*"]):
            yield from _without(inner, hidden)
    else:
        yield path


def _can_be_imported(path: Path) -> bool:
    is_module = path.suffix in (".py", ".so", ".dist-info", ".egg-info")
    return is_module or os.path.exists(path / "__init__.py")  # noqa: PTH110 - it never raises
