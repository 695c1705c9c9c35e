"""One job in one container, which is gone afterwards."""

import itertools
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import DeviceRequest, LogConfig

from runners import machine
from runners.docker import archives, engine
from runners.docker.confinement import USER_ID, Confinement
from runners.environments.cache import Cache
from runners.errors import SetupError
from runners.progress import Progress
from runners.runner import Execution, Job
from runners.shipped import PROBE
from runners.supervised import Ending, read_ending, write_order
from runners.variables import compiler_cache_variables, inherited_variables, run_variables

LABEL = "torchbisect.run"  # its value names a lock, which the owner holds for as long as it lives
SCRATCH = "/tmp/torchbisect-run"
COMPILER_CACHE_VOLUME = "torchbisect-ccache"
GRACE_SECONDS = 30  # for the supervisor, which keeps the deadline itself
_ABANDONED_AFTER = timedelta(minutes=10)


class Containers:
    def __init__(self, confinement: Confinement, cache: Cache, progress: Progress) -> None:
        self._confinement = confinement
        self._locks = cache.locks
        self._progress = progress

    def remove_abandoned(self) -> None:
        """Those whose owner is dead. Of an owner with another cache, only time can tell that."""
        api = engine.client().api
        for container in api.containers(all=True, filters={"label": LABEL}):
            with suppress(APIError):  # someone else was quicker
                lock = container["Labels"][LABEL]
                if self._locks.exists(lock):
                    with self._locks.if_free(lock) as abandoned:
                        pass
                else:
                    abandoned = _long_idle(api.inspect_container(container["Id"]))
                if abandoned:
                    api.remove_container(container["Id"], force=True, v=True)
                    self._locks.discard(lock)

    def run(self, image: str, job: Job, gpu: machine.Gpu | None) -> Execution:
        api = engine.client().api
        with engine.explaining_engine_errors(), self._container(image, job, gpu) as container:
            api.put_archive(container, "/tmp", _scratch_archive(job))
            if job.source:
                members = archives.from_folder(job.source, "source", owner=USER_ID)
                api.put_archive(
                    container, f"{SCRATCH}/work", itertools.chain(members, [archives.END])
                )
            with _lifeline(container):
                api.start(container)
                state = self._wait(container, job.timeout + GRACE_SECONDS)
            log, errors = (api.logs(container, stdout=out, stderr=not out) for out in (True, False))
            ending = _ending(state, errors, job.timeout)
            collected = {}
            if job.collect:
                with suppress(NotFound):
                    chunks, _ = api.get_archive(container, f"{SCRATCH}/work/{job.collect}")
                    collected = archives.read_files(chunks)
            return Execution(ending, log.decode(errors="replace"), f"{SCRATCH}/work", collected)

    @contextmanager
    def _container(self, image: str, job: Job, gpu: machine.Gpu | None) -> Iterator[str]:
        api, name = engine.client().api, f"torchbisect-{uuid.uuid4().hex}"
        order = write_order(
            job.command, f"{SCRATCH}/work", timeout=job.timeout, probe=f"{SCRATCH}/probe"
        )
        variables = inherited_variables(job, same_files=False) | run_variables(
            job, SCRATCH, f"{SCRATCH}/hook"
        )
        # NVIDIA's images ask for a driver of their own minor version, which the wheels do not need.
        variables |= {"NVIDIA_DISABLE_REQUIRE": "1"} if gpu else {"NVIDIA_VISIBLE_DEVICES": "void"}
        if job.compiler_cache:
            variables |= compiler_cache_variables("/ccache", f"{SCRATCH}/work")
        host = api.create_host_config(
            binds=[f"{COMPILER_CACHE_VOLUME}:/ccache"] if job.compiler_cache else None,
            **self._confinement.host_options(job),
            device_requests=[DeviceRequest(device_ids=[gpu.uuid], capabilities=[["gpu"]])]
            if gpu
            else None,
            log_config=LogConfig(type="json-file", config={"max-size": "100m"}),
        )
        with self._locks.hold(name):
            try:
                api.create_container(
                    image,
                    name=name,
                    entrypoint=["python3", "-I", "-S", f"{SCRATCH}/supervise.py", order],
                    user=f"{USER_ID}:{USER_ID}",
                    environment=variables,
                    labels={LABEL: name},
                    stdin_open=True,
                    host_config=host,
                    use_config_proxy=False,
                )
                yield name
            finally:
                with suppress(NotFound):
                    api.remove_container(name, force=True, v=True)
                self._locks.discard(name)

    def _wait(self, container: str, seconds: float) -> dict[str, Any]:
        """The SDK's own wait cannot be cancelled, and its timeout leaves the container running."""
        started = time.monotonic()
        while True:
            state: dict[str, Any] = engine.client().api.inspect_container(container)["State"]
            waited = time.monotonic() - started
            if not state["Running"] or waited > seconds:
                return state
            self._progress.stop_if_cancelled()
            time.sleep(min(0.03 + waited / 100, 0.5))


@contextmanager
def _lifeline(container: str) -> Iterator[None]:
    """Hold the container's input open. If this process dies it closes, and the supervisor stops."""
    stream: Any = engine.client().api.attach_socket(container, {"stdin": 1, "stream": 1})
    try:
        yield
    finally:  # the SDK hands out a wrapper, and closing that leaves the connection open
        getattr(stream, "_response", stream).close()
        stream.close()


def _scratch_archive(job: Job) -> bytes:
    root = SCRATCH.removeprefix("/tmp/")
    files = {f"{root}/work/{name}": data for name, data in job.files.items()}
    for name in ("supervise.py", "hook/sitecustomize.py"):
        files[f"{root}/{name}"] = (PROBE / name).read_bytes()
    folders = [f"{root}/{name}" for name in ("work", "home", "tmp", "probe")]
    return archives.from_memory(files, folders, USER_ID) + archives.END


def _ending(state: dict[str, Any], errors: bytes, timeout: float) -> Ending:
    if state["Running"]:
        return Ending(end="timeout", seconds=timeout)
    try:
        ending = read_ending(errors)
    except SetupError:
        if state["OOMKilled"]:  # the supervisor itself was the victim
            started, finished = (
                datetime.fromisoformat(state[k]) for k in ("StartedAt", "FinishedAt")
            )
            ending = Ending(end="exit", status=-9, seconds=(finished - started).total_seconds())
        elif state["ExitCode"] == 137:
            raise SetupError(
                "the container was killed from outside, and not for its memory"
            ) from None
        else:
            raise
    return ending.model_copy(update={"out_of_memory": ending.out_of_memory or state["OOMKilled"]})


def _long_idle(container: dict[str, Any]) -> bool:
    moments = (container["Created"], container["State"]["FinishedAt"])
    idle = datetime.now(UTC) - max(map(datetime.fromisoformat, moments))
    return not container["State"]["Running"] and idle > _ABANDONED_AFTER
