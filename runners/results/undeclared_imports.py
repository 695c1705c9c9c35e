"""Recognise a failure that only means that the repro has not declared one of its imports."""

import re
import sys

from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.repro.package_names import WITH_TORCH, distribution_of
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions


def undeclared_import(repro: Repro, conditions: Conditions, failure: Failure) -> str | None:
    """Return advice on what to declare, or None if the failure is real.

    It is real if the module belongs to an installed package, or if a library imports it.
    """
    for raised in failure.chain:
        absent = re.fullmatch(r"No module named '(\w+)'", raised.message)
        frames = [frame for frame in raised.frames if "importlib" not in frame.file]
        if absent and raised.name == "ModuleNotFoundError" and raised.link != "context":
            break
    else:
        return None
    module, name = absent[1], distribution_of(absent[1])
    installed = conditions.environment.packages if conditions.environment else {}
    is_given = module in WITH_TORCH or module in sys.stdlib_module_names or name in installed
    if is_given or conditions.build.package != "torch" or not (frames and frames[-1].in_repro):
        return None
    lacks = f"{frames[-1].file}, line {frames[-1].line}, imports {module}, which is not installed."
    if repro.project:
        return f"{lacks} Add {name} to the project's dependencies, or pass --with {name}"
    beside = [f"{module}.py", module] if repro.path else []
    if own := next((n for n in beside if repro.path and (repro.path.parent / n).exists()), None):
        lines = ["# [tool.torchbisect]", f'# files = ["{own}"]']
    else:
        listed = ", ".join(f'"{text}"' for text in [*repro.header.dependencies, name])
        lines = [f"# dependencies = [{listed}]"]
    where = "between the lines `# /// script` and `# ///` at its top"
    advice = f"{' and '.join(f'`{line}`' for line in lines)} {where}"
    if repro.is_strangers and not own:
        return f"{lacks} It may be a file of the reporter's. If it is a package, put {advice}."
    return f"{lacks} Put {advice}."
