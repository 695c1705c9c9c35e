"""Prepare runs in which some of the build's files are replaced. `probe/overlay.py` applies them."""

import json
from dataclasses import dataclass, replace

from torchbisect.runners.common.package_data import PROBE
from torchbisect.runners.execution.runner import Overlay, RunSpec

_FOLDER = ".torchbisect-overlay"

NO_COMPILE = "none"


def _backend_override(backend: str) -> str:
    """Return code that forces a backend when it is appended to torch/__init__.py."""
    return f'''\
def _torchbisect_force(original, backend):
    def compile(model=None, **options):
        if backend == "{NO_COMPILE}":
            return model if model is not None else lambda function: function
        for name in ("backend", "mode", "options"):
            options.pop(name, None)
        return original(model, backend=backend, **options)

    return compile


compile = _torchbisect_force(compile, {backend!r})
'''


@dataclass(frozen=True)
class Statement:
    """One step in updating an imported module to its new text. See `probe/warm/patches.py`."""

    source: str = ""
    scope: tuple[str, ...] = ()
    line: int | None = None
    removes: str | None = None


@dataclass(frozen=True)
class Patch:
    """A changed file, both for a cold run and for a warm one."""

    path: str
    text: str
    statements: tuple[Statement, ...]


def backend_patch(backend: str) -> Patch:
    """Return a patch that forces a backend.

    The patch omits the file's text, so it suits only warm runs.
    """
    return Patch("torch/__init__.py", "", (Statement(_backend_override(backend)),))


def has_overlay(spec: RunSpec) -> bool:
    return f"{_FOLDER}/overlay.py" in spec.files


def with_overlay(spec: RunSpec, files: Overlay, backend: str | None) -> RunSpec:
    """Return the spec with these files replaced, and `backend` forced on every `torch.compile`."""
    if not files and not backend:
        return spec
    extra = {f"replace/{path}": data for path, data in files.items() if data is not None}
    extra["remove.json"] = json.dumps(
        [path for path, data in files.items() if data is None]
    ).encode()
    extra["overlay.py"] = (PROBE / "overlay.py").read_bytes()
    if backend:
        extra["append/torch/__init__.py"] = f"\n\n{_backend_override(backend)}".encode()
    return replace(
        spec,
        files={**spec.files, **{f"{_FOLDER}/{name}": data for name, data in extra.items()}},
        command=("python", "-I", f"{_FOLDER}/overlay.py", _FOLDER, *spec.command),
        origin=None,
    )
