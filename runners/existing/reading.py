"""Describe an existing environment in the terms of one that torchbisect installs."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel

from torchbisect.runners.builds.build import Build, File, Kind
from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.environments.environment import Environment, Pin
from torchbisect.runners.sandbox.readable import Installation

_MARK = "\ntorchbisect-environment "
_MOST_SECONDS = 120
# torch's own packages, of which the lines rung compares those that exist.
_TOP_LEVEL = ("torch", "functorch", "torchgen")


class _Facts(BaseModel):
    python: str
    executable: Path
    prefixes: list[Path]
    folders: list[Path]  # those from which it imports
    torch: Path | None
    packages: dict[str, str]
    code_hash: str


def read_environments(
    given: Sequence[str],
) -> tuple[dict[Version, Environment], dict[Path, Installation]]:
    """Return the environments, and where each interpreter's files are.

    Those with the same version of torch get their place in the list as a suffix: 2.8.0+2.
    """
    environments, installations = [], {}
    for text in given:
        python = _find(text)
        facts = _describe(text, python)
        environments.append(_read(text, python, facts))
        installations[python] = _installation(facts)
    if len({each.id for each in environments}) < len(environments):
        raise BadInputError("--interpreter names the same Python twice", "interpreter")
    counts = Counter(each.build.version for each in environments)
    found = {}
    for place, each in enumerate(environments, 1):
        version = each.build.version
        if counts[version] > 1:
            version += f"+{place}"
        found[Version(version)] = replace(each, build=replace(each.build, version=version))
    return found, installations


def _installation(facts: _Facts) -> Installation:
    """An editable install may keep its packages in `src`."""
    libraries = [folder for prefix in facts.prefixes for folder in prefix.glob("lib*")]
    outside = [each for each in facts.folders if not any(map(each.is_relative_to, libraries))]
    return Installation(facts.executable, facts.prefixes, [*outside, *(f / "src" for f in outside)])


def _read(text: str, python: Path, facts: _Facts) -> Environment:
    if facts.torch is None:
        raise _refusal(text, "this Python has no torch")
    packages = {str(canonicalize_name(name)): v for name, v in facts.packages.items()}
    version_file = facts.torch / "version.py"
    stated = version_file.read_text() if version_file.is_file() else ""
    reported, commit = (_value(name, stated) for name in ("__version__", "git_version"))
    try:
        version = Version(reported or packages.get("torch", ""))
    except InvalidVersion:
        raise _refusal(text, f"the torch in {facts.torch} states no version") from None

    state = content_hash(python.as_uri(), facts.code_hash)

    def pin(name: str, number: str) -> Pin:
        filename = f"{name.replace('-', '_')}-{number}-py3-none-installed.whl"
        return Pin(name, File(filename, python.as_uri(), number, state))

    own = pin("torch", str(version))
    build = Build(
        "torch",
        version.public,
        variant=version.local,
        wheel=own.wheel,
        commit=commit if re.fullmatch("[0-9a-f]{40}", commit or "") else None,
        kind=Kind.INSTALLED,
        top_level=tuple(name for name in _TOP_LEVEL if (facts.torch.parent / name).is_dir()),
    )
    others = (pin(name, number) for name, number in packages.items() if name != "torch")
    return Environment(build, Target(facts.python), (own, *others))


def _find(text: str) -> Path:
    """A link is not followed, since a venv's Python is a link to one outside it."""
    path = Path(text).expanduser()
    found = shutil.which(path / "bin/python" if path.is_dir() else path.absolute())
    if not (found := found or shutil.which(text)):
        raise _refusal(text, "this is no program, and no folder with a bin/python")
    return Path(found).absolute()


def _describe(text: str, python: Path) -> _Facts:
    try:
        done = subprocess.run(
            [python, "-B", "-E", PROBE / "describe.py"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_MOST_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _refusal(text, f"it cannot be run: {error}") from None
    _, is_python, answer = done.stdout.rpartition(_MARK)
    if not is_python:
        said = done.stderr.strip().rpartition("\n")[2]
        problem = "this is not Python 3.9 or later"
        raise _refusal(text, f"{problem}: {said}" if said else problem)
    return _Facts.model_validate_json(answer.partition("\n")[0])


def _value(name: str, source: str) -> str | None:
    found = re.search(rf"(?m)^{name}\b[^=\n]*=\s*['\"]([^'\"]+)", source)
    return found[1] if found else None


def _refusal(text: str, why: str) -> BadInputError:
    return BadInputError(f"--interpreter {text}: {why}", "interpreter")
