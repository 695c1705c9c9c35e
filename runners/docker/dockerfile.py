"""Build an image from one of the shipped Dockerfiles."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from docker.errors import APIError

from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.package_data import shipped_folder
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.docker import archives, engine


def read_dockerfile(name: str) -> str:
    return (shipped_folder("dockerfiles") / f"{name}.Dockerfile").read_text()


def build_image(
    name: str,
    tag: str,
    arguments: Mapping[str, str],
    progress: Progress,
    detail: Callable[[str], None],
    *,
    context: Iterable[bytes] = (),
    network: bool = False,
) -> None:
    """Build an image. `context` holds tar members.

    The SDK does not support BuildKit, so the Dockerfiles use the classic syntax.
    """
    dockerfile = archives.from_memory({"Dockerfile": read_dockerfile(name).encode()})
    said: list[str] = []
    with engine.explaining_engine_errors():
        events = engine.client().api.build(
            fileobj=itertools.chain([dockerfile], context, [archives.END]),  # type: ignore[arg-type]
            custom_context=True,
            tag=tag,
            buildargs=dict(arguments),
            network_mode=None if network else "none",
            use_config_proxy=network,
            nocache=True,  # share layers only through FROM, so that the cache can count them
            rm=True,
            forcerm=True,
            decode=True,
        )
        try:
            for event in events:
                progress.stop_if_cancelled()
                if "error" in event:
                    output = " ".join(
                        s for s in said[-4:] if not s.startswith(("--->", "Removing"))
                    )
                    raise SetupError(f"{tag} could not be built: {output} {event['error'][-200:]}")
                if line := event.get("stream", "").strip():
                    said.append(line)
                    if line.startswith("Step "):
                        detail(line[:50])
        except BaseException:
            events.close()
            _remove_unfinished(said)
            raise


def _remove_unfinished(said: list[str]) -> None:
    """Remove the images that a failed build's steps left, which may hold gigabytes.

    The first image in the output is the parent, which stays.
    """
    steps = [match[1] for line in said if (match := re.fullmatch(r"---> ([0-9a-f]{12})", line))]
    if len(steps) > 1:
        with suppress(APIError):
            engine.client().images.remove(steps[-1], force=True)
