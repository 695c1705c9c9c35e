"""The command line that repeats a bisection."""

import shlex
from dataclasses import asdict

from runners.builds.index_settings import without_password
from runners.options import RunOptions
from service.bisect.answer import Request


def command_line(repro: str, request: Request, options: RunOptions) -> str:
    """Variables go by name alone, since their values may be secrets."""
    given = request.model_dump(exclude_defaults=True) | {
        "repo": request.repo and without_password(request.repo)
    }
    defaults = asdict(RunOptions())
    given |= {name: value for name, value in vars(options).items() if value != defaults[name]}
    words = ["torchbisect", "bisect", repro]
    for name, value in given.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, str | int | float):
            words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
        else:
            words += [word for item in value or () for word in (flag, item)]
    return shlex.join(words)
