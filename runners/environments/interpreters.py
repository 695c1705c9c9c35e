"""The Python interpreters of this machine, and those that uv can fetch."""

import platform
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.environments.uv import Uv
from torchbisect.runners.environments.uv_outages import UvError


class _Listed(BaseModel):
    version: str
    path: Path | None
    implementation: str
    variant: str


class Interpreters:
    def __init__(self, uv: Uv, progress: Progress) -> None:
        self._uv = uv
        self._progress = progress
        self.own = Target(platform.python_version())
        self._paths = {self.own: Path(sys.executable).resolve()}

    def offered(self) -> Iterator[Target]:
        """Yield one Python per minor version.

        The running one comes first, then installed ones, then downloadable ones, each newest first.
        """
        yield self.own
        seen = {self.own.python}
        for listed in sorted(self._listed, key=lambda each: each.path is None):
            target = Target(listed.version)
            if target.python not in seen:
                seen.add(target.python)
                yield target if listed.path else Target(target.python)

    def get(self, python: str) -> Target:
        if python == self.own.python:
            return self.own
        if not self._installed(python):
            try:
                with self._progress.step(f"fetch Python {python}"):
                    self._uv.run("python", "install", "--no-bin", python)
            except UvError as error:
                raise BadInputError(
                    f"Python {python} is not on PATH, and uv could not fetch it: {error}"
                ) from None
            del self._listed
        listed = self._installed(python)
        if not (listed and listed.path):
            raise BadInputError(f"uv finds no Python {python}")
        target = Target(listed.version)
        self._paths[target] = listed.path
        return target

    def path(self, target: Target) -> Path:
        return self._paths[target]

    def _installed(self, python: str) -> _Listed | None:
        return next(
            (p for p in self._listed if p.path and Target(p.version).python == python), None
        )

    @cached_property
    def _listed(self) -> list[_Listed]:
        which = [] if self._uv.may_fetch_python else ["--only-installed"]
        output = self._uv.run("python", "list", "--output-format=json", *which)
        line = next(line for line in reversed(output.splitlines()) if line.startswith("["))
        return [
            python
            for python in TypeAdapter(list[_Listed]).validate_json(line)
            if (python.implementation, python.variant) == ("cpython", "default")
            and python.version.replace(".", "").isdigit()
            and Target(python.version).meets(">=3.9")
        ]
