"""This machine's cores, memory and GPUs."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from torchbisect.runners.common.locks import Locks

MEMORY_PER_RUN = 2 << 30


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    driver: str
    capability: float | None = None


@cache
def gpus() -> tuple[Gpu, ...]:
    """Return the GPUs that nvidia-smi lists and CUDA_VISIBLE_DEVICES allows."""
    fields = ["index", "uuid", "name", "driver_version"]
    # Old drivers, such as 470, reject the whole query if it asks for the capability.
    rows = _query_gpus([*fields, "compute_cap"]) or [[*row, ""] for row in _query_gpus(fields)]
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    wanted = [name.strip() for name in (allowed or "").split(",") if name.strip()]
    return tuple(
        Gpu(row[1], row[2], row[3], float(row[4]) if row[4].replace(".", "").isdigit() else None)
        for row in rows
        if allowed is None or any(name == row[0] or row[1].startswith(name) for name in wanted)
    )


def _query_gpus(fields: list[str]) -> list[list[str]]:
    query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = ([part.strip() for part in line.split(",")] for line in done.stdout.splitlines())
    return [row for row in rows if len(row) == len(fields)]


@contextmanager
def lease_gpu(device: str, locks: Locks, only: Gpu | None = None) -> Iterator[Gpu | None]:
    """Reserve and yield a GPU that no other run is using, or None for a run on the CPU."""
    if device != "cuda":
        yield None
        return
    _make_cuda_devices()
    by_lock = {f"gpu-{gpu.uuid}": gpu for gpu in ([only] if only else gpus())}
    with locks.any_of(list(by_lock)) as name:
        yield by_lock[name]


@cache
def _make_cuda_devices() -> None:
    """CUDA calls this setuid program on its first use after a boot, which no sandbox allows."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-modprobe", "-u", "-c=0"]  # makes /dev/nvidia-uvm
        subprocess.run(command, capture_output=True, check=False, timeout=30)


def cores() -> int:
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    match _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    ):
        case [quota, period] if quota > 0:
            return max(1, min(count, quota // period))
    return count


def available_memory() -> int:
    limits = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().available, *limits])


def parallel_runs() -> int:
    return max(1, min(cores(), available_memory() // MEMORY_PER_RUN))


def _cgroup_numbers(*names: str) -> list[int]:
    """Read a container's limits. The result is empty if the file is missing or says `max`."""
    with suppress(OSError, ValueError):
        return [int(word) for n in names for word in Path("/sys/fs/cgroup", n).read_text().split()]
    return []
