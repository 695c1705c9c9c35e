"""The command line as an ordinary user runs it, on machines that allow different sandboxes."""

import ctypes
import errno
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import textwrap
from functools import partial
from pathlib import Path

import pytest

from tests.support.forked import ForkedCommand
from tests.support.installs import ROOT
from tests.support.secrets import stored_logs

IS_ROOT = os.geteuid() == 0
USER, TEAM, COLLEAGUE = 4242, 4300, 4343
_UNSHARE = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
_MAKE_LANDLOCK_RULES = 444
# The calls that each machine refuses, as Docker's own filter and an old kernel do.
_REFUSED = {
    "namespaces": {},
    "landlock": {_UNSHARE: errno.EPERM},
    "none": {_UNSHARE: errno.EPERM, _MAKE_LANDLOCK_RULES: errno.ENOSYS},
}
_libc = ctypes.CDLL(None, use_errno=True)


class Machine:
    """`home` is the user's, and `folder` in it is where they type."""

    def __init__(self, sandbox, top, cache):
        self.sandbox, self.top = sandbox, top
        self.home, self.cache = top / "user", cache
        self.folder, self.data = self.home / "project", self.home / ".local/share/torchbisect"
        self.folder.mkdir(parents=True)
        self.variables = {"HOME": str(self.home), "TORCHBISECT_CACHE": str(cache)}
        self.variables |= {"TORCHBISECT_HOME": str(self.data), "XDG_CONFIG_HOME": str(self.home)}
        self.variables["PATH"] = os.defpath
        give_to_user(top)

    def write(self, name, text):
        """Write a file of the user's. `name` is relative to the folder, or absolute."""
        path = self.folder / name
        missing = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        give_to_user(missing[-1] if missing else path)
        return path

    def start(self, *arguments, user=USER):
        with tempfile.NamedTemporaryFile(dir=self.top, suffix=".log", delete=False) as log:
            prepare = partial(_become, self.sandbox, user, self.folder)
        running = ForkedCommand(*arguments, log=log.name, variables=self.variables, prepare=prepare)
        running.log = Path(log.name)
        return running

    def cli(self, *arguments, status=0, **options):
        """Gives all that it printed."""
        with self.start(*arguments, **options) as running:
            running.wait(240)
        said = running.log.read_text()
        running.log.unlink()
        assert status is None or running.returncode == status, said
        assert "in _bootstrap" not in said, said  # a traceback of the command itself
        return said

    def json(self, *arguments, **options):
        said = "\n" + self.cli(*arguments, "--json", **options)
        return json.loads(said[said.index("\n{\n") :])

    def results(self, *arguments):
        """Run a matrix on 2.8, whatever its status. Gives each cell, with its log."""
        versions = [] if "--interpreter" in arguments else ["--torch=2.8"]
        cells = self.json("matrix", *arguments, *versions, status=None)["cells"]
        logs = stored_logs(self.data / "torchbisect.db")
        return [cell | {"log": logs[cell["result_id"].replace("-", "")]} for cell in cells]

    def run(self, body, *flags):
        self.write("repro.py", body)
        (result,) = self.results("repro.py", *flags)
        return result


def give_to_user(path, user=USER, group=USER):
    if IS_ROOT:
        subprocess.run(["chown", "-hR", f"{user}:{group}", path], check=True)


def snapshot(folder):
    """All that a user would miss: each path's content, mode and time, or a link's target."""

    def facts(path):
        if path.is_symlink():
            return path.readlink()
        status = path.stat()
        return path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns

    return {path: facts(path) for path in [folder, *folder.rglob("*")]}


def _become(sandbox, user, folder):
    """Turn the command's own process into this user's, on a machine with this sandbox."""
    if IS_ROOT:
        _open_the_way_to([ROOT, Path(sys.prefix), Path(sys.base_prefix)])
        os.umask(0o002)
        os.setgroups([TEAM])
        os.setgid(user)
        os.setuid(user)
    os.chdir(folder)
    _refuse(_REFUSED[sandbox])
    if sandbox == "landlock":
        import py_landlock

        py_landlock.get_abi_version = lambda: 4  # that of Ubuntu 24.04's first kernel


def _open_the_way_to(paths):
    """In mounts of this process's own, replace each closed folder above them with an open one."""
    closed = {p for path in paths for p in path.parents if not p.stat().st_mode & 0o001}
    if not closed:
        return
    assert _libc.unshare(0x20000) == 0
    assert _libc.mount(None, b"/", None, 0x44000, None) == 0
    hidden = [path for path in paths if closed.intersection(path.parents)]
    descriptors = {path: os.open(path, os.O_PATH) for path in sorted(hidden)}
    for folder in closed:
        if not closed.intersection(folder.parents):
            assert _libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"mode=755") == 0
    for path, descriptor in descriptors.items():
        path.mkdir(parents=True, exist_ok=True)
        assert _libc.mount(b"/proc/self/fd/%d" % descriptor, bytes(path), None, 0x5000, None) == 0


def _refuse(errors):
    program = [(0x20, 0, 0, 0)]
    for number, error in errors.items():
        program += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | error)]
    program.append((0x06, 0, 0, 0x7FFF0000))
    memory = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    assert _libc.prctl(38, 1, 0, 0, 0) == 0
    assert _libc.prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(memory))) == 0


def _open_folder():
    """pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="machine-")).resolve()
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def _users_cache():
    give_to_user(top := _open_folder())
    yield top / "cache"
    shutil.rmtree(top)


@pytest.fixture
def machine_with(empty_index, _users_cache, _home_template):
    """Makes a machine whose best sandbox is the one that is named."""
    tops = []

    def make(sandbox):
        tops.append(_open_folder())
        made = Machine(sandbox, tops[-1], _users_cache)
        shutil.copytree(_home_template, made.data)
        give_to_user(made.home)
        return made

    yield make
    for top in tops:
        subprocess.run(["chmod", "-R", "u+rwX", top], check=True)
        shutil.rmtree(top)


@pytest.fixture(params=["namespaces", "landlock"])
def machine(request, machine_with):
    return machine_with(request.param)
