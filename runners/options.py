"""The options that `matrix` and `bisect` share, checked once."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from packaging.requirements import Requirement

from runners.common.errors import BadInputError
from runners.repro.header import VARIABLE_NAME, checked_requirement
from runners.repro.repro import Repro


@dataclass(frozen=True)
class RunOptions:
    with_: Sequence[str] = ()
    runner: str | None = None  # None leaves it to the settings
    device: str = "auto"
    python: str | None = None
    timeout: float | None = None  # None leaves it to each header
    env: Mapping[str, str] = field(default_factory=dict)
    build: bool = False
    fresh: bool = False
    refresh: bool = False
    cold: bool = False
    exclude_newer: str | None = None  # YYYY-MM-DD

    def __post_init__(self) -> None:
        _one_of("--runner", self.runner or "auto", ("auto", "venv", "docker"))
        _one_of("--device", self.device, ("auto", "cpu", "cuda"))
        if self.python and not re.fullmatch(r"3\.(9|[1-9]\d)", self.python):
            raise BadInputError(f"--python takes X.Y, from 3.9 on, and not {self.python!r}")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise BadInputError(
                f"--timeout takes a number of seconds above 0, not {self.timeout:g}"
            )
        if self.exclude_newer is not None:
            object.__setattr__(self, "exclude_newer", _checked_date(self.exclude_newer))
        for name, value in self.env.items():
            if not VARIABLE_NAME.fullmatch(name) or "\0" in value:
                raise BadInputError(f"--env: {name!r} cannot be set as an environment variable")
        given = [self.with_] if isinstance(self.with_, str) else self.with_
        try:
            normal = tuple(dict.fromkeys(map(checked_requirement, given)))
        except ValueError as error:
            raise BadInputError(f"--with: {error}") from None
        if any(Requirement(text).name == "torch" for text in normal):
            raise BadInputError("--with cannot name torch: choose its versions with --torch")
        object.__setattr__(self, "with_", normal)

    def combinations(self) -> list[tuple[str, ...]]:
        """Each way to take one `--with` per package. A package named twice makes an axis."""
        by_package: dict[str, list[str]] = {}
        for text in self.with_:
            by_package.setdefault(Requirement(text).name, []).append(text)
        return list(itertools.product(*by_package.values()))


def requirements_of(repro: Repro, with_: Sequence[str]) -> list[str]:
    """The header's, with `--with` in place of those it names. The build stands in for torch."""
    replaced = {"torch", *(Requirement(text).name for text in with_)}
    kept = [text for text in repro.header.dependencies if Requirement(text).name not in replaced]
    return [*kept, *with_]


def read_variables(items: Iterable[str]) -> dict[str, str]:
    """From `--env` items: NAME=VALUE, or NAME for the caller's own value."""
    variables = {}
    for item in items:
        name, has_value, value = item.partition("=")
        if not has_value and name not in os.environ:
            raise BadInputError(f"--env {name}: no such variable is set. Write {name}=VALUE.")
        variables[name] = value if has_value else os.environ[name]
    return variables


def _checked_date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise BadInputError(f"--exclude-newer takes a date, YYYY-MM-DD, and not {text!r}") from None


def _one_of(flag: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise BadInputError(f"{flag} takes {', '.join(choices)}, and not {value!r}")
