"""The first run in a new install of a build."""

from runners.builds.build import Build
from runners.common.errors import SetupError
from runners.common.package_data import PROBE
from runners.execution.runner import Execution, Job


def check_job(build: Build) -> Job:
    files = {"check_build.py": (PROBE / "check_build.py").read_bytes()}
    return Job(
        files, ("python", "check_build.py", build.reports_version or "", build.commit or ""), 600
    )


def require_loaded(build: Build, execution: Execution) -> None:
    """A build that does not load here is untestable. Calling that a failure would blame torch."""
    if execution.ending.status != 0:
        said = execution.log.strip().rpartition("\n")[2] or f"status {execution.ending.status}"
        raise SetupError(f"{build} was installed, but does not load here: {said}")
