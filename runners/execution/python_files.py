"""Read a build's Python files through its runner, which works for venvs and images alike."""

import io
import zipfile
from collections.abc import Sequence

from torchbisect.runners.builds.build import Build
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.environments.environment import Environment
from torchbisect.runners.execution.runner import Runner, RunSpec


def read_python_files(
    runner: Runner, environment: Environment, build: Build, trust: Trust
) -> dict[str, bytes]:
    """Return the files' contents, keyed by their paths below site-packages."""
    installed = read_packages(runner, environment, build.top_level, str(build), trust)
    laid = {**installed, **build.overlay}
    return {path: data for path, data in laid.items() if data is not None and path.endswith(".py")}


def read_packages(
    runner: Runner, environment: Environment, names: Sequence[str], called: str, trust: Trust
) -> dict[str, bytes]:
    """`names` are those of folders and files in site-packages."""
    files = {"python_files.py": (PROBE / "python_files.py").read_bytes()}
    command = ("python", "-I", "python_files.py", "packed/files.zip", *names)
    spec = RunSpec(files, command, 300, trust=trust, collect="packed")
    execution = runner.run(environment, spec)
    if execution.exit_report.status != 0:
        said = execution.log.strip().rpartition("\n")[2]
        raise SetupError(f"the files of {called} cannot be read: {said}")
    with zipfile.ZipFile(io.BytesIO(execution.collected["files.zip"])) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
