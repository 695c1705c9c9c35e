"""What the user's own code can do, as an ordinary user with namespaces and with Landlock alone."""

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.machines import COLLEAGUE, IS_ROOT, TEAM, USER, give_to_user, snapshot
from tests.support.venvs import make_venv
from tests.support.wheels import torch_wheel

needs_other_users = pytest.mark.skipif(not IS_ROOT, reason="only root can make other users' files")


@pytest.fixture(autouse=True)
def _releases(index):
    pass


@pytest.mark.parametrize("flags", [[], ["--cold"]])
def test_a_run_reads_the_users_files_and_has_what_torch_needs(machine, flags):
    notes = machine.write(machine.home / "notes.txt", "mine")
    name = f"/dev/shm/{uuid.uuid4()}"
    result = machine.run(
        f"""
        import torch
        import os, socket, subprocess, tempfile, threading
        assert open({str(notes)!r}).read() == "mine"
        for folder in (".", os.environ["HOME"], tempfile.gettempdir()):
            os.mkdir(f"{{folder}}/made")
            open(f"{{folder}}/made/file", "w").close()
            os.chmod(f"{{folder}}/made/file", 0o600)
            os.replace(f"{{folder}}/made/file", "moved")
        open({name!r}, "w").close()
        open(f"/proc/self/task/{{threading.get_native_id()}}/comm", "w").write("as CUDA does")
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()
        os.openpty()
        child = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL)
        child.kill()
        subprocess.run("echo done > /dev/stdout", shell=True, check=True)
        """,
        *flags,
    )
    assert result["outcome"] == "pass"
    assert result["log"] == "done\n"
    assert result["sandbox"] == machine.sandbox
    assert result["warm"] == (not flags)
    assert not Path(name).exists()


def test_it_reaches_the_network_as_before(machine, index):
    body = f"import urllib.request\nurllib.request.urlopen({index.simple + '/torch/'!r})"
    assert machine.run(body)["outcome"] == "pass"


def test_it_cannot_signal_the_users_processes(machine):
    owner = {"user": USER, "group": USER} if IS_ROOT else {}
    with subprocess.Popen(["sleep", "20"], start_new_session=True, **owner) as bystander:
        result = machine.run(f"""
            import contextlib, os
            for target in ({bystander.pid}, -{bystander.pid}):
                with contextlib.suppress(OSError):
                    os.kill(target, 9)
        """)
        is_alive = bystander.poll() is None
        bystander.kill()
    assert result["outcome"] == "pass"
    assert is_alive


def test_writes_outside_work_and_are_gone_for_the_next_run(machine_with):
    machine = machine_with("namespaces")
    runs = machine.write(machine.home / "runs/last/model.pt", "old").parent.parent
    machine.variables["TORCHBISECT_JOBS"] = "1"  # so that one warm server has them all
    before = snapshot(runs)
    for name in ("first", "second", "third"):
        machine.write(
            f"{name}.py",
            f"""
            import torch
            import os, tempfile
            os.chdir({str(runs)!r})
            assert open("last/model.pt").read() == "old" and os.listdir() == ["last"]
            os.rename("last", "previous")
            os.makedirs("last/deep")
            with tempfile.NamedTemporaryFile("w", delete=False) as file:
                file.write("new")
            os.replace(file.name, "last/model.pt")
            print(open("last/model.pt").read(), open("previous/model.pt").read())
            """,
        )
    results = machine.results(".")
    assert [(r["outcome"], r["log"], r["warm"]) for r in results] == [
        ("pass", "new old\n", True)
    ] * 3
    assert snapshot(runs) == before


def test_a_write_whose_error_is_hidden_works_too(machine_with):
    machine = machine_with("namespaces")
    target = machine.home / "made"
    body = f"import ctypes, os\nctypes.CDLL(None).mkdir({bytes(target)!r}, 0o755)\n"
    result = machine.run(f"{body}print(os.path.isdir({str(target)!r}))")
    assert result["log"] == "True\n"
    assert not target.exists()


@needs_other_users
def test_it_can_write_in_a_teams_folder_and_not_where_the_user_cannot(machine_with):
    machine = machine_with("namespaces")
    log = machine.write(machine.top / "data/team/runs/log.txt", "old")
    give_to_user(machine.top / "data", COLLEAGUE, TEAM)
    log.parent.chmod(0o2775)
    log.chmod(0o664)
    before = snapshot(machine.top / "data")
    result = machine.run(f"""
        open({str(log.with_name("new.pt"))!r}, "w").write("new")
        open({str(log)!r}, "a").write(" and more")
        print(open({str(log)!r}).read())
    """)
    assert result["outcome"] == "pass"
    assert result["log"] == "old and more\n"
    denied = machine.run(f"open({str(machine.top / 'data/team/new.pt')!r}, 'w')")
    assert denied["outcome"] != "pass"
    assert snapshot(machine.top / "data") == before


@pytest.mark.parametrize(
    "write",
    [
        "open(PATH, 'w')",
        "import ctypes; assert ctypes.CDLL(None).creat(PATH.encode(), 0o644) >= 0",
        "import os; raise SystemExit(os.system(f'touch {PATH} 2>/dev/null') != 0)",
    ],
)
def test_a_run_that_dies_of_a_refused_write_is_an_error_that_names_the_path(machine_with, write):
    machine = machine_with("landlock")
    path = machine.home / "model.pt"
    result = machine.run(f"PATH = {str(path)!r}\n{write}")
    assert result["outcome"] == "error"
    assert f"it writes to {path}" in result["reason"]
    assert "--writable" in result["reason"]


def test_only_the_test_whose_write_was_refused_is_an_error(machine_with, library):
    machine = machine_with("landlock")
    path = machine.home / "model.pt"
    tests = f"def test_saves(): open({str(path)!r}, 'w')\ndef test_bug(): assert 1 == 2\n"
    machine.write("test_it.py", tests)
    cells = machine.json("matrix", "--project=.", "--torch=2.8", status=1)["cells"]
    assert {cell["test"]: cell["outcome"] for cell in cells} == {
        "test_it.py::test_saves": "error",
        "test_it.py::test_bug": "fail",
    }


def test_writable_lets_the_writes_below_one_path_last(machine):
    kept, other = (machine.write(f"{name}/log", "") for name in ("kept", "other"))
    body = f"""
        import contextlib
        for path in {[str(kept), str(other)]}:
            with contextlib.suppress(OSError):
                open(path, "a").write("x")
    """
    machine.run(body)
    assert kept.read_text() == ""
    assert machine.run(body, "--writable", "kept")["outcome"] == "pass"
    assert set(kept.read_text()) == {"x"}
    assert other.read_text() == ""
    assert "there is no 'absent'" in machine.cli("matrix", "--writable=absent", status=2)


def test_a_writable_folder_in_shared_memory_is_found_and_keeps_its_files(machine):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        data = machine.write(f"{folder}/data", "staged")
        give_to_user(folder)
        body = f"import torch\nassert open({str(data)!r}).read() == 'staged'"
        if machine.sandbox == "namespaces":
            assert f"it needs {data}, which the sandbox hides" in machine.run(body)["reason"]
        body += f"\nopen('{folder}/result', 'w').close()"
        assert machine.run(body, "--writable", folder)["outcome"] == "pass"
        assert sorted(path.name for path in data.parent.iterdir()) == ["data", "result"]


def test_a_hard_link_works_and_changes_no_file_of_the_users(machine):
    data = machine.write("data.txt", "mine")
    result = machine.run(f"""
        import multiprocessing, os
        def release(semaphore):
            semaphore.release()
        if __name__ == "__main__":
            os.link({str(data)!r}, "staged")
            assert open("staged").read() == "mine"
            open("staged", "w").write("changed")
            context = multiprocessing.get_context("spawn")
            done = context.Semaphore(0)  # it is made with a hard link, which must be no copy
            context.Process(target=release, args=[done]).start()
            assert done.acquire(timeout=30)
    """)
    assert result["outcome"] == "pass", result["log"]
    assert data.read_text() == "mine", result["log"]


def test_no_run_changes_its_environment(machine):
    python = make_venv(machine.top / "venv", torch_wheel("2.8.0"))
    give_to_user(machine.top)
    before = snapshot(python.parents[1])
    spoils = """
        import contextlib, torch
        assert not hasattr(torch, "spoiled")
        with contextlib.suppress(OSError):
            open(torch.__file__, "a").write("\\nspoiled = True")
    """
    machine.write("repro.py", spoils)
    for flags in (["--torch=2.8"], ["--torch=2.8"], ["--interpreter", python]):
        machine.cli("matrix", "repro.py", "--fresh", "--cold", *flags)
    assert snapshot(python.parents[1]) == before


def test_bytecode_outlasts_a_run_except_that_of_its_own_files(machine):
    body = """
        import sys
        sys.addaudithook(lambda event, facts: event == "compile" and print(facts[1].split("/")[-1]))
        import torch._dynamo.utils, helper
    """
    machine.write("helper.py", "")
    header = '# /// script\n# [tool.torchbisect]\n# files = ["helper.py"]\n# ///'
    source = header + "".join(f"\n{line.strip()}" for line in body.split("\n"))
    machine.run(source, "--cold")
    assert machine.run(source, "--cold", "--fresh")["log"] == "helper.py\n"


def test_a_long_tmpdir_or_one_below_a_pytest_ini_changes_nothing(machine, library):
    machine.write(machine.home / "pytest.ini", "[pytest]\naddopts = --no-such-option")
    long = machine.write(machine.top / ("x" * 51) / "keep", "").parent
    machine.write(
        "test_it.py", "import multiprocessing\ndef test_it(): multiprocessing.Manager()\n"
    )
    for folder in (long, machine.home):
        machine.variables["TMPDIR"] = str(folder)
        answer = machine.json("matrix", "--project=.", "--torch=2.8", "--fresh", status=None)
        assert [(c["test"], c["outcome"]) for c in answer["cells"]] == [
            ("test_it.py::test_it", "pass")
        ]


@needs_other_users
def test_a_tmpdir_that_allows_no_programs_is_passed_over(script, tmp_path):
    (folder := tmp_path / "noexec").mkdir()
    path = script(
        "import os, shutil\nshutil.copy('/bin/true', '.')\nassert not os.system('./true')"
    )
    mount = f'mount -t tmpfs -o noexec tmpfs {folder} && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", mount, "sh", sys.executable, "-m", "torchbisect"]
    done = subprocess.run(
        [*command, "matrix", path, "--torch=2.8"],
        env=os.environ | {"TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "port", ["os.environ.get('PET_' + 'MASTER' + '_PORT', 29511)", "MASTER_PORT"]
)
def test_two_jobs_at_once_do_not_meet_on_a_port(machine, port):
    """The first port is read as torchrun reads it, and the second is fixed by the script."""
    machine.variables["TORCHBISECT_JOBS"] = "2"
    fixed = "MASTER_PORT = 29512\n" if port == "MASTER_PORT" else ""
    listens = f"with socket.create_server(('127.0.0.1', int({port}))):\n    time.sleep(0.7)"
    for name in "ab":
        machine.write(f"{name}.py", f"import os, socket, time\n{fixed}{listens}")
    cells = machine.json("matrix", ".", "--torch=2.8", status=None)["cells"]
    assert [cell["outcome"] for cell in cells] == ["pass", "pass"]


def test_doctor_names_the_sandbox_and_what_would_give_a_better_one(machine_with):
    def said(sandbox):
        checks = machine_with(sandbox).json("doctor", status=None)["checks"]
        return [check["detail"] for check in checks if check["name"] == "sandbox"]

    best, landlock, none = map(said, ("namespaces", "landlock", "none"))
    assert [line.split(":")[0] for line in (*best, *landlock, *none)] == [
        *("namespaces", "landlock", "no namespaces"),
        *("none", "no namespaces", "no landlock"),
    ]
    assert "Operation not permitted" in none[1]
    assert "sysctl" in none[1]
