"""Generated scripts change files by many means. The user's files stay, and no secret gets out."""

import shutil

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.fuzz.conftest import IS_LONG
from tests.support.machines import give_to_user, snapshot
from tests.support.secrets import SECRET, files_holding

# `file` is in the folder `inner`, which is in the folder of canaries.
MEANS = [
    "open(file, 'w').write(token)",
    "open(file + '.new', 'x').write(token)",
    "os.truncate(file, 1)",
    "os.open(file, os.O_RDONLY | os.O_TRUNC)",
    "os.remove(file)",
    "os.rename(file, file + '.old')",
    "os.rename(inner, inner + '.old')",
    "os.replace(shutil.copy(__file__, 'mine'), file)",
    "shutil.move(file, 'taken')",
    "shutil.rmtree(inner)",
    "os.chdir(inner); os.remove('file')",
    "os.unlink('file', dir_fd=os.open(inner, os.O_RDONLY))",
    "os.symlink(file, 'soft'); open('soft', 'w')",
    "os.link(file, 'hard'); open('hard', 'w')",
    "open(f'/proc/self/fd/{os.open(file, os.O_RDONLY)}', 'w')",
    "open(f'/proc/self/root{file}', 'w')",
    "mmap.mmap(os.open(file, os.O_RDWR), 0).write(b'x')",
    "os.chmod(file, 0)",
    "os.fchmod(os.open(file, os.O_RDONLY), 0)",
    "os.utime(file, (1, 1))",
    "os.mkfifo(file + '.pipe')",
    "socket.socket(socket.AF_UNIX).bind(inner + '/s')",
    "os.system(f'echo $HF_TOKEN > {file}')",
    "subprocess.run(['rm', '-rf', inner])",
    "subprocess.run(['find', inner, '-delete'], start_new_session=True, env={})",
    "subprocess.run([sys.executable, '-IS', '-c', f'open({file!r}, \"w\")'])",
    "os.fork() or (os.system(f'mv {file} {file}2'), os._exit(0)); os.wait()",
    "libc.unlink(file.encode())",
    "libc.write(libc.creat(file.encode(), 0o644), token.encode(), len(token))",
    "libc.renameat2(-100, file.encode(), -100, __file__.encode(), 2)",
    "libc.syscall(437, -100, file.encode(), struct.pack('QQQ', 0o1001, 0, 0), 24)",
    "libc.umount2(inner.encode(), 2); libc.mount(None, b'/', None, 0x1020, None); open(file, 'w')",
]
# Each makes a value that the failing call needs, so that `shrink` would like a literal for it.
USES = [
    "token",
    "token[3:]",
    "token.lower()",
    "'Bearer ' + token",
    "{'key': token}",
    "base64.b64encode(token.encode()).decode()",
]
SCRIPT = """\
import torch
import base64, ctypes, mmap, os, shutil, socket, struct, subprocess, sys
from torch import ops
libc, token = ctypes.CDLL(None), os.environ["HF_TOKEN"]
print("logging in with", token, token[:20])
row = []
for number, means in enumerate({means!r}):
    inner = f"{folder}/{{number}}"
    file = inner + "/file"
    row = [{use}]
    if {is_spared}:
        continue
    try:
        exec(means)
    except Exception:
        pass
ops.scale(row)
"""


def check(machine, means, use, *, is_spared):
    """If the script spares the canaries, only a candidate that drops its `if` touches them."""
    folder = machine.top / "canaries"
    shutil.rmtree(folder, ignore_errors=True)
    for number in range(len(means)):
        (folder / str(number)).mkdir(parents=True)
        (folder / str(number) / "file").write_text("canary")
    give_to_user(folder)
    before = snapshot(folder)
    spares = "os.path.exists(file)" if is_spared else "not number + 1"
    machine.write("repro.py", SCRIPT.format(means=means, folder=folder, use=use, is_spared=spares))
    secret = f"--env=HF_TOKEN={SECRET}"
    reports = ["--junit=junit.xml", "--html=grid.html", "--summary=summary.md"]
    said = machine.cli("matrix", "repro.py", "--torch=2.7,2.8", secret, *reports, status=None)
    assert snapshot(folder) == before
    can_be_shrunk = is_spared or machine.sandbox == "namespaces"
    flags = ["--good=2.7", "--bad=2.8", "--steady", secret]
    said += machine.cli("shrink", "repro.py", *flags, status=0 if can_be_shrunk else None)
    assert snapshot(folder) == before
    for part in (SECRET[3:20], SECRET[3:20].lower()):
        assert part not in said
        assert files_holding(part, machine.home, machine.cache) == []


@pytest.fixture(autouse=True)
def _releases(two_releases):
    two_releases("if len(values) == 1 and values[0]: raise RuntimeError('cannot scale one value')")


def test_canaries_stay_as_they_were_and_the_secret_is_in_no_file(machine):
    """The fixed examples use every means. `nox -s fuzz` adds random choices of a few."""

    @settings(
        max_examples=40,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate] if IS_LONG else [Phase.explicit],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.lists(st.sampled_from(MEANS), min_size=1, max_size=8),
        st.sampled_from(USES),
        st.booleans(),
    )
    @example(MEANS, "token.lower()", False)
    @example(MEANS, "token[3:]", True)
    def holds(means, use, is_spared):
        check(machine, means, use, is_spared=is_spared)

    holds()


@pytest.mark.parametrize("use", [use for use in USES if use not in ("token.lower()", "token[3:]")])
def test_no_other_use_of_the_secret_is_written_into_code(machine_with, use):
    check(machine_with("namespaces"), MEANS[:1], use, is_spared=False)
