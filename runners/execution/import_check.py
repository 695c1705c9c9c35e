"""Check that a newly installed build can be imported."""

from runners.builds.build import Build
from runners.common.errors import SetupError
from runners.common.package_data import PROBE
from runners.execution.runner import Execution, RunSpec


def import_check_spec(build: Build) -> RunSpec:
    files = {"check_build.py": (PROBE / "check_build.py").read_bytes()}
    return RunSpec(
        files, ("python", "check_build.py", build.reports_version or "", build.commit or ""), 600
    )


def require_loaded(build: Build, execution: Execution) -> None:
    """Raise SetupError if the import failed. Such a build is untestable here, not failing."""
    if execution.exit_report.status != 0:
        said = execution.log.strip().rpartition("\n")[2] or f"status {execution.exit_report.status}"
        raise SetupError(f"{build} was installed, but does not load here: {said}")
