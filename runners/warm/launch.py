"""How a runner starts `probe/warm`."""

from collections.abc import Sequence
from dataclasses import replace

from runners.common.supervised import supervise_arguments
from runners.execution.overlays import with_overlay
from runners.execution.runner import Overlay, RunSpec


def _start(root: str, module: str) -> str:
    path = f"sys.path[:] = [{root!r}, *filter(None, sys.path)]"
    return f"import sys; {path}; from probe.warm.{module} import main; del sys.path[0]; main()"


def server_spec(spec: RunSpec, overlay: Overlay, root: str) -> RunSpec:
    """Return a spec that starts the server instead of the script. `root` contains `probe`."""
    bare = replace(spec, files={}, command=("python", "-c", _start(root, "server")), trace=())
    return with_overlay(bare, overlay, None)


def supervisor_arguments(
    spec: RunSpec,
    scratch: str,
    objects: str,
    *,
    remove: str | None = None,
    also_wipe: Sequence[str] = (),
    keep: Sequence[str] = (),
    volumes: Sequence[str] = (),
) -> str:
    parts = [f"{scratch}/{name}" for name in ("work", "home", "tmp", "probe")]
    return supervise_arguments(
        spec.command,
        f"{scratch}/work",
        probe=f"{scratch}/probe",
        objects=objects,
        remove=remove,
        wipe=[*parts, scratch, *also_wipe],
        keep=[f"{scratch}/overlay", objects, *keep],
        volumes=volumes,
    )


def supervisor_command(python: str, root: str, arguments_json: str) -> list[str]:
    return [python, "-I", "-S", "-c", _start(root, "supervisor"), arguments_json]
