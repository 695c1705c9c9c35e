"""Let a project be imported if it is not installed."""

from packaging.utils import canonicalize_name

from torchbisect.runners.builds.build import Kind
from torchbisect.runners.projects.pytest_runs import FOLDER
from torchbisect.runners.projects.reading import read_pyproject
from torchbisect.runners.projects.tools import is_package
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions


def import_path(repro: Repro, conditions: Conditions) -> dict[str, str]:
    """An environment that has the project keeps its own copy, which may have compiled parts."""
    if not (repro.project and conditions.environment):
        return {}
    if conditions.build.installed.kind is Kind.INSTALLED:
        if canonicalize_name(repro.suite) in conditions.environment.packages:
            return {}
    elif is_package(read_pyproject(repro.files), repro.files):
        return {}
    root = "." if repro.pytest_arguments is None else FOLDER
    return {"PYTHONPATH": f"{root}/src:{root}"}
