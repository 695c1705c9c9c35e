"""Jobs that run with some files of the build changed. `probe/overlay.py` does the work."""

import json
from collections.abc import Mapping
from dataclasses import replace

from runners.runner import Job
from runners.shipped import PROBE

_FOLDER = ".torchbisect-overlay"
BACKEND_VARIABLE = "TORCHBISECT_BACKEND"
NO_COMPILE = "none"
# Goes at the end of torch/__init__.py.
_FORCE_BACKEND = f'''

def _torchbisect_force(original, backend):
    def compile(model=None, **options):
        if backend == "{NO_COMPILE}":
            return model if model is not None else lambda function: function
        for name in ("backend", "mode", "options"):
            options.pop(name, None)
        return original(model, backend=backend, **options)

    return compile


compile = _torchbisect_force(compile, __import__("os").environ["{BACKEND_VARIABLE}"])
'''


def with_overlay(job: Job, files: Mapping[str, bytes | None], backend: str | None) -> Job:
    """`files` replace those of site-packages, or with None remove them.

    `backend` is forced on every call of `torch.compile`.
    """
    if not files and not backend:
        return job
    extra = {f"replace/{path}": data for path, data in files.items() if data is not None}
    extra["remove.json"] = json.dumps(
        [path for path, data in files.items() if data is None]
    ).encode()
    extra["overlay.py"] = (PROBE / "overlay.py").read_bytes()
    if backend:
        extra["append/torch/__init__.py"] = _FORCE_BACKEND.encode()
    return replace(
        job,
        files={**job.files, **{f"{_FOLDER}/{name}": data for name, data in extra.items()}},
        command=("python", "-I", f"{_FOLDER}/overlay.py", _FOLDER, *job.command),
        variables={**job.variables, **({BACKEND_VARIABLE: backend} if backend else {})},
        origin=None,
    )
