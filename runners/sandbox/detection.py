"""Find out which sandbox this machine allows, by running a command in each."""

from dataclasses import dataclass
from functools import cache

from torchbisect.runners.common.errors import BadInputError, SandboxError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.supervised import run_supervised, supervise_arguments
from torchbisect.runners.common.trust import SandboxKind, Trust
from torchbisect.runners.sandbox.access import Access
from torchbisect.runners.sandbox.sandbox import Sandbox

REMEDIES = {
    "namespaces": (
        "Namespaces need Linux 5.12, and the right to make them: on Ubuntu, "
        "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker, --privileged."
    ),
    "landlock": "Landlock needs Linux 5.19, with `landlock` in the boot option `lsm`.",
}
# Namespaces keep a run in without the guard, and only say less about a write that they refuse.
_TRIALS: tuple[tuple[SandboxKind, bool], ...] = (
    ("namespaces", True),
    ("namespaces", False),
    ("landlock", True),
)


@dataclass(frozen=True)
class Detected:
    kind: SandboxKind
    guarded: bool
    problems: dict[SandboxKind, str]  # why each better kind does not work here

    def new_sandbox(self) -> Sandbox:
        return Sandbox(self.kind, guarded=self.guarded)


def detect_sandbox(wanted: str) -> Detected:
    """`wanted` is the setting: `auto`, or one kind."""
    problems: dict[SandboxKind, str] = {}
    for kind, guarded in _TRIALS:
        if wanted in ("auto", kind):
            problem = problem_with(kind, guarded=guarded)
            if problem is None:
                problems.pop(kind, None)
                return Detected(kind, guarded, problems)
            problems[kind] = problem
    for kind, problem in problems.items():
        if kind == wanted:
            raise BadInputError(f"TORCHBISECT_SANDBOX={kind} does not work here: {problem}")
    return Detected("none", False, problems)


@cache
def problem_with(kind: SandboxKind, *, guarded: bool) -> str | None:
    """Only the kernel's refusal is an answer. A full disk or the like raises its own error."""
    sandbox = Sandbox(kind, guarded=guarded)
    with scratch_folder() as folder:
        access = Access(Trust.CANDIDATE, folder)
        access.own_files.mkdir()
        # The guard must be able to read the path of a write, to tell this one from the next.
        command = ["/bin/sh", "-c", f": >allowed && ! (: >'{folder}/refused')"]
        try:
            with sandbox.plan(access) as plan:
                arguments = supervise_arguments(command, sandbox.own_files_as_seen(access))
                exit_report, log = run_supervised(arguments, {}, Progress(), sandbox=plan)
        except SandboxError as error:
            return str(error).removeprefix("the sandbox could not be made: ")
    if exit_report.status != 0 or (guarded and not exit_report.refused):
        return log.strip() or "a trial write was not refused"
    return None
