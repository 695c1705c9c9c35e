"""Let uv say what one of its lock files installs."""

import subprocess
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from torchbisect.engine.inputs.environments.lists import read_pip_list
from torchbisect.engine.inputs.environments.snapshot import Snapshot
from torchbisect.runners.common.scratch import scratch_folder

# The lock may be a stranger's. With these flags uv fetches nothing, builds nothing and starts no
# Python, and it gets none of our variables.
_EXPORT = (
    *("export", "--frozen", "--offline", "--no-build", "--no-cache", "--no-config"),
    *("--no-python-downloads", "--all-packages", "--no-emit-local", "--no-hashes"),
    *("--no-header", "--no-annotate", "--quiet", "--color=never", "--output-file=exported.txt"),
)
_SECONDS, _MOST_CONFLICTS = 20, 24


def read_uv_lock(text: str, lock: dict[str, Any], snapshot: Snapshot) -> None:
    """List what `uv sync` installs. What only an extra or a group adds is optional."""
    conflicting = dict.fromkeys(
        (kind, canonicalize_name(item[kind], validate=True))
        for conflict in lock.get("conflicts", ())
        for item in conflict
        for kind in ("extra", "group")
        if kind in item
    )
    if len(conflicting) > _MOST_CONFLICTS:
        why = f"it has over {_MOST_CONFLICTS} conflicts. Give the output of `uv export`."
        raise snapshot.refusal("", why)
    others = ["--all-extras", "--all-groups", *(f"--no-{k}={name}" for k, name in conflicting)]
    choices = {"all extras": others} | {
        f"the {kind} {name}": ["--no-default-groups", f"--{kind}={name}"]
        for kind, name in conflicting
    }
    with scratch_folder() as folder:
        Path(folder, "uv.lock").write_text(text, encoding="utf-8")
        Path(folder, "pyproject.toml").write_text(_pyproject(lock), encoding="utf-8")
        read_pip_list(_export(Path(folder), [], snapshot), snapshot)
        for label, flags in choices.items():
            chosen = Snapshot(snapshot.origin, python=snapshot.python)
            read_pip_list(_export(Path(folder), flags, snapshot), chosen)
            for name, version in chosen.packages.items():
                snapshot.add_optional(name, str(version), label)


def _pyproject(lock: dict[str, Any]) -> str:
    """uv needs a project beside the lock, but reads only its name.

    The empty workspace keeps uv from looking in the folders above.
    """
    text = "[tool.uv.workspace]\n"
    for entry in lock["package"]:
        if entry.get("source") in ({"editable": "."}, {"virtual": "."}):
            name = canonicalize_name(entry["name"], validate=True)
            return f'{text}[project]\nname = "{name}"\nversion = "0"\n'
    return text


def _export(folder: Path, flags: list[str], snapshot: Snapshot) -> str:
    try:
        done = subprocess.run(
            [find_uv_bin(), *_EXPORT, *flags],
            cwd=folder,
            env={"HOME": str(folder), "TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise snapshot.refusal("", f"uv did not read it in {_SECONDS} s") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("error: ")
        raise snapshot.refusal("", f"uv cannot read it: {said[:500]}")
    return (folder / "exported.txt").read_text(encoding="utf-8")
