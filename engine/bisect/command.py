"""The command lines that repeat a bisection, or a run."""

import re
import shlex
from typing import Any

from torchbisect.engine.bisect.request import Request
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.builds.index_settings import without_password
from torchbisect.runners.builds.installed import interpreter_of
from torchbisect.runners.common.option_declarations import given
from torchbisect.runners.execution.overlays import BACKEND_VARIABLE
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import PYTEST_ITSELF, Repro
from torchbisect.runners.results.result import MIX_VARIABLE, Conditions


def command_line(repro: Repro, called: str, request: Request, options: RunOptions) -> str:
    """Return the command that repeats a bisection.

    `called` is the repro's path, name or folder. The values of `--env` may be secrets, so only
    their names are written.
    """
    values = {each.name: value for each, value in given(request).items() if each.name != "repo"}
    values["repo"] = request.repo and without_password(request.repo)
    for name in ("good_env", "bad_env"):  # a job has the text of each file, and not its name
        if re.search(r"\n|==", values.get(name, "")):
            values[name] = f"{name}.txt"
    values |= {each.name: value for each, value in given(options).items() if each.name != "yes"}
    return _line("bisect", repro, called, values)


def run_line(repro: Repro, conditions: Conditions) -> str | None:
    """The command that repeats a run, from the repro's folder.

    None for a commit, a forced backend or a measured run, which no flag can name.
    """
    build, environment = conditions.build, conditions.environment
    if build.kind is Kind.COMMIT or BACKEND_VARIABLE in conditions.variable_names:
        return None
    if conditions.is_measured or MIX_VARIABLE in conditions.variable_names:
        return None
    torch = environment.build if environment else build
    own = (
        []
        if build.package == "torch" or not build.wheel
        else [f"{build.wheel.distribution}=={build.version}"]
    )
    values = {name: getattr(conditions, name) for name in ("python", "device", "runner")}
    values |= {"with": [*conditions.with_, *own], "env": conditions.variable_names}
    values |= {"timeout": f"{conditions.timeout:g}", "fresh": True, "cold": True}
    called = "." if repro.project else f"{repro.name}.py"
    if build.kind is Kind.INSTALLED:
        values |= {"python": None, "runner": None, "interpreter": str(interpreter_of(build))}
        return _line("matrix", repro, called, values)
    return _line("matrix", repro, called, {"torch": torch.version} | values)


def _line(verb: str, repro: Repro, called: str, values: dict[str, Any]) -> str:
    words = ["torchbisect", verb, *["--project"] * bool(repro.project), called]
    values |= {"test": None if repro.test == PYTEST_ITSELF else repro.test}
    for name, value in values.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, str | int | float):
            words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
        else:
            words += [word for item in value or () for word in (flag, item)]
    if repro.project:
        words += ["--", *repro.command]
    return shlex.join(words)
