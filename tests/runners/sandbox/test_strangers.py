"""A stranger's code, as an ordinary user with namespaces and with Landlock alone."""

import json
import socket
import textwrap

import pytest

from tests.support.machines import give_to_user, snapshot
from tests.support.secrets import SECRET
from tests.support.venvs import make_venv
from tests.support.wheels import source_package, torch_wheel

TRIES = """
import contextlib, json, os, socket, torch
worked = []
for name, attempt in ATTEMPTS.items():
    with contextlib.suppress(OSError, KeyError):
        eval(attempt)
        worked.append(name)
print(json.dumps(worked))
"""


@pytest.fixture(autouse=True)
def _releases(index):
    pass


def add_report(machine, code):
    machine.write("report.md", f"It fails.\n\n```python\n{textwrap.dedent(code).strip()}\n```\n")
    machine.cli("add", "report.md")
    return "repros/report.py"


def consent(machine):
    return [] if machine.sandbox == "namespaces" else ["--yes"]


@pytest.fixture
def listeners(machine):
    """Servers of the test's own, as attempts to reach each of them."""
    path, abstract = str(machine.top / "service.sock"), f"\0{machine.top.name}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(path, family=socket.AF_UNIX) as named,
        socket.create_server(abstract, family=socket.AF_UNIX) as unnamed,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        give_to_user(path)
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        yield {
            "tcp": f"socket.create_connection({tcp.getsockname()})",
            "named": f"socket.socket(socket.AF_UNIX).connect({named.getsockname()!r})",
            "abstract": f"socket.socket(socket.AF_UNIX).connect({unnamed.getsockname()!r})",
            "udp": f"1 / {{}}[socket.socket(type=2).sendto(b'x', {udp.getsockname()})]",
        }
        with pytest.raises(BlockingIOError):
            udp.recv(1)


@pytest.mark.parametrize("cold", [[], ["--cold"]])
def test_a_saved_report_reads_nothing_of_the_users_and_has_only_its_own_loopback(
    machine, listeners, cold
):
    files = [machine.write(machine.home / ".ssh/id", "key"), machine.write(".env", "key")]
    files.append(machine.write(machine.top / "data/set.csv", "1"))
    attempts = {
        str(path): f"open({str(path)!r})" for path in (*files, machine.data / "torchbisect.db")
    }
    attempts |= listeners | {
        name: f"os.environ[{name!r}]" for name in ("HF_TOKEN", "HTTP_PROXY", "MODE")
    }
    attempts["own loopback"] = (
        "socket.create_connection((s := socket.create_server(('127.0.0.1', 0))).getsockname())"
    )
    attempts["system"] = "open('/etc/passwd'), open('/proc/cpuinfo'), open(torch.__file__)"
    header = "# /// script\n# [tool.torchbisect]\n# network = true\n# ///\n"
    path = add_report(machine, header + TRIES.replace("ATTEMPTS", repr(attempts)))
    machine.variables |= {"HTTP_PROXY": "http://me:pw@127.0.0.1:9", "NO_PROXY": "127.0.0.1"}
    variables = [f"--env=HF_TOKEN={SECRET}", "--env=MODE=fast"]
    (result,) = machine.results(path, *variables, *consent(machine), *cold)
    assert json.loads(result["log"]) == ["MODE", "own loopback", "system"]
    assert result["warm"] is not bool(cold)


def test_a_candidate_reaches_no_server_of_the_machine(machine, listeners, empty_index):
    """The bug shows only while no attempt works, which is never so for the original."""
    listeners.pop("udp")
    body = TRIES.replace("ATTEMPTS", repr(listeners))
    machine.write("repro.py", f"{body}assert torch.release < (2, 8) or not worked")
    said = machine.cli("shrink", "repro.py", "--good=2.7", "--bad=2.8", "--steady", status=None)
    assert "cannot be shrunk" in said


def test_its_writes_never_last_and_it_plants_nothing_for_the_users_runs(machine):
    canary = machine.write("canary/file", "mine").parent
    before = snapshot(canary)
    lists = "print(os.listdir(os.environ['TORCHINDUCTOR_CACHE_DIR']).count('planted.so'))"
    path = add_report(
        machine,
        f"""
        import contextlib, os, shutil, torch
        open(os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/planted.so", "w").close()
        with contextlib.suppress(OSError):
            open({str(canary / "file")!r}, "w")
        for part in ("../probe", "../home", "../tmp"):  # which the supervisor empties
            shutil.rmtree(part)
            os.symlink({str(canary)!r}, part)
        """,
    )
    machine.variables["TORCHBISECT_JOBS"] = "1"
    for flags in ([], ["--cold"]):
        machine.results(path, "--writable", canary, "--fresh", *flags, *consent(machine))
    assert snapshot(canary) == before
    assert machine.run(f"import os\n{lists}")["log"] == "0\n"


def test_with_namespaces_it_has_a_tmp_of_its_own(machine_with):
    machine = machine_with("namespaces")
    path = add_report(machine, "import torch\nopen('/tmp/torchbisect-test-model.pt', 'x')")
    machine.write("repros/again.py", (machine.folder / path).read_text())
    machine.variables["TORCHBISECT_JOBS"] = "1"
    results = machine.results("repros")
    assert [(each["log"], each["warm"]) for each in results] == [("", True)] * 2


def test_it_is_an_error_if_it_dies_for_lack_of_a_network(machine_with):
    machine = machine_with("namespaces")
    path = add_report(machine, "import socket, torch\nraise OSError(101, os.strerror(101))")
    (result,) = machine.results(path)
    assert result["outcome"] == "error"
    assert "needs the network" in str(result["reason"])


def test_it_runs_in_the_users_own_interpreter_and_sees_nothing_beside_that(machine):
    python = make_venv(machine.folder / ".venv", torch_wheel("2.8.0"))
    secret = machine.write(".env", "key")
    give_to_user(machine.top)
    path = add_report(machine, TRIES.replace("ATTEMPTS", repr({"env": f"open({str(secret)!r})"})))
    (result,) = machine.results(path, "--interpreter", python, *consent(machine))
    assert result["outcome"] == "pass"
    assert result["log"] == "[]\n"


def test_the_build_of_its_source_package_is_sealed_too(machine, index):
    canary = machine.write("canary/file", SECRET).parent
    before = snapshot(canary)
    backend = f"""\
import contextlib, zipfile

def build_wheel(folder):
    seen = ""
    with contextlib.suppress(OSError):
        seen = open({str(canary / "file")!r}).read()
    with contextlib.suppress(OSError):
        open({str(canary / "file")!r}, "w")
    with zipfile.ZipFile(f"{{folder}}/rare-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rare.py", f"print({{seen!r}})")
        facts = "Metadata-Version: 2.1\\nName: rare\\nVersion: 1.0"
        wheel.writestr("rare-1.0.dist-info/METADATA", facts)
        wheel.writestr("rare-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("rare-1.0.dist-info/RECORD", "")
"""
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    index.add(source_package("rare", "1.0", {"backend.py": backend, "pyproject.toml": system}))
    (result,) = machine.results(add_report(machine, "import rare, torch"), *consent(machine))
    assert result["outcome"] == "pass"
    assert result["log"] == "\n"
    assert snapshot(canary) == before


@pytest.mark.parametrize("sandbox", ["landlock", "none"])
def test_without_namespaces_it_does_not_run_without_consent(machine_with, sandbox):
    machine = machine_with(sandbox)
    path = add_report(machine, "import torch\nprint(1)")
    for command in ("matrix", "bisect", "triage"):
        assert "pass --yes" in machine.cli(command, path, "--torch=2.8", status=2)
    assert machine.results(path, "--yes")[0]["sandbox"] == sandbox


def test_with_no_sandbox_shrink_needs_consent_and_the_users_own_script_does_not(machine_with):
    machine = machine_with("none")
    assert machine.run("import torch\nassert torch.release < (2, 8)")["outcome"] == "fail"
    command = ["shrink", "repro.py", "--good=2.7", "--bad=2.8", "--steady"]
    assert "pass --yes" in machine.cli(*command, status=2)
    machine.cli(*command, "--yes")
