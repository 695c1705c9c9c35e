"""Start a command under `probe/supervise.py`, so that it cannot outlive this process."""

import json
import os
import selectors
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from torchbisect.runners.common.errors import SandboxError, SetupError
from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.written import Written

SandboxPlan = dict[str, Any]  # `runners/sandbox` makes it, and `probe/sandbox` reads it


class RefusedWrite(NamedTuple):
    path: str
    moment: float  # by `time.monotonic()`


class ProcessFile(NamedTuple):
    """What `probe/hook/torchbisect_processes.py` wrote about one process."""

    pid: int
    changed: float  # by `time.monotonic()`
    text: str


class ExitReport(BaseModel, frozen=True):
    """How a command ended, as the supervisor reports it."""

    end: Literal["exit", "timeout", "stopped", "not started", "not sealed"]
    seconds: float
    status: int | None = None  # negative for a signal
    problem: str = ""
    stack: str = ""
    report: str = ""
    processes: tuple[ProcessFile, ...] = ()
    trace: str = ""
    reads: str = ""  # see `probe/hook/torchbisect_reads.py`
    written: Written | None = None  # only of a run that passed
    free_bytes: int | None = None
    out_of_memory: bool = False  # only detected in a container
    volume_bytes: dict[str, int] = {}  # in a container: the size of each volume, by its folder
    refused: tuple[RefusedWrite, ...] = ()  # by the sandbox


def supervise_arguments(
    command: Sequence[str],
    cwd: str,
    *,
    timeout: float | None = None,
    probe: str | None = None,
    objects: str | None = None,
    remove: str | None = None,
    **more: object,
) -> str:
    """Return the JSON that the supervisor takes as its only argument."""
    arguments = {"command": list(command), "cwd": cwd, "timeout": timeout, "probe": probe}
    return json.dumps(arguments | {"objects": objects, "remove": remove} | more)


def start_code(root: str, module: str) -> str:
    """Return Python code that calls `main` of a module of the probe. `root` contains `probe`.

    The module is imported rather than run as a script, so that Python caches its bytecode.
    """
    path = f"sys.path[:] = [{root!a}, *filter(None, sys.path)]"
    return f"import sys; {path}; from probe.{module} import main; del sys.path[0]; main()"


def supervisor_command(python: str, root: str, module: str, arguments_json: str) -> list[str]:
    return [python, "-I", "-S", "-c", start_code(root, module), arguments_json]


def start_supervisor(
    module: str,
    arguments_json: str,
    variables: Mapping[str, str],
    sandbox: SandboxPlan | None,
    stderr: int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """Start a supervisor on this machine. `variables` are those of its command."""
    own = {"TORCHBISECT_RUN": json.dumps({"variables": dict(variables), "sandbox": sandbox})}
    if libraries := os.environ.get("LD_LIBRARY_PATH"):  # our Python may need it
        own["LD_LIBRARY_PATH"] = libraries
    return subprocess.Popen(
        supervisor_command(sys.executable, str(PROBE.parent), module, arguments_json),
        env=own,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        bufsize=0,
        pass_fds=[sandbox["ruleset"]] if sandbox and "ruleset" in sandbox else [],
        # Ctrl-C must not reach the command, or it would look like a failure.
        start_new_session=True,
    )


def read_exit_report(errors: bytes) -> ExitReport:
    """Parse the supervisor's standard error.

    Raises SetupError if the command could not start or was stopped from outside.
    """
    last_line = errors.rstrip().rpartition(b"\n")[2]
    try:
        exit_report = ExitReport.model_validate_json(last_line)
    except ValidationError:
        said = last_line.decode(errors="replace")[:300] or "it was killed"
        raise SetupError(
            f"the process that supervises the run exited unexpectedly: {said}"
        ) from None
    if exit_report.end == "not started":
        raise SetupError(f"the command could not be started: {exit_report.problem}")
    if exit_report.end == "not sealed":
        raise SandboxError(f"the sandbox could not be made: {exit_report.problem}")
    if exit_report.end == "stopped":
        raise SetupError("the run was stopped from outside")
    return exit_report


def run_supervised(
    arguments_json: str,
    variables: Mapping[str, str],
    progress: Progress,
    on_output: Callable[[str], None] = lambda _text: None,
    sandbox: SandboxPlan | None = None,
) -> tuple[ExitReport, str]:
    """Run a command under the supervisor on this machine, and return its exit report and log."""
    progress.stop_if_cancelled()
    with (
        start_supervisor("supervise", arguments_json, variables, sandbox) as process,
        selectors.DefaultSelector() as selector,
    ):
        assert process.stdout
        assert process.stderr
        log, errors = bytearray(), bytearray()
        selector.register(process.stdout, selectors.EVENT_READ, log)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        try:
            while selector.get_map():
                progress.stop_if_cancelled()
                for key, _ in selector.select(0.1):
                    data = os.read(key.fd, 1 << 16)
                    key.data.extend(data)
                    if not data:
                        selector.unregister(key.fileobj)
                    elif key.data is log:
                        on_output(data.decode(errors="replace"))
        except BaseException:
            process.communicate()  # closing its input makes the supervisor kill the command
            raise
    return read_exit_report(bytes(errors)), log.decode(errors="replace")
