"""Measure the time or the memory of each call."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

import torch

from .arguments import capture
from .calls import CallLog, Run, RunningCall
from .tensors import hash_of


class Costs:
    def __init__(self, log: CallLog) -> None:
        self.log = log
        self.files: dict[str, int] = {}
        for name in ("schedstat", "status", "clear_refs"):
            mode = os.O_WRONLY if name == "clear_refs" else os.O_RDONLY
            with contextlib.suppress(OSError):
                self.files[name] = os.open(f"/proc/thread-self/{name}", mode)

    def begin(self, call: RunningCall) -> int:
        """The key leaves out the contents of the tensors, since hashing them would take time."""
        arguments = call.arguments()
        call.key = hash_of(call.source, arguments)
        number = self.log.begin(call, arguments)
        capture(call, self.log)
        return number

    def handle(self, call: RunningCall, run: Run) -> Any:
        number = self.begin(call)
        read = self.read_time if self.log.plan["cost"] == "time" else self.read_memory
        before, _ = read(reset=True)
        try:
            return run()
        finally:
            now, peak = read(reset=False)
            self.log.write({"end": number, "cost": now - before, "peak": max(peak - before, 0)})

    def read_time(self, *, reset: bool) -> tuple[float, float]:
        """Seconds, without those in which this thread waited for a free core."""
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        file = self.files.get("schedstat")
        waited = int(os.pread(file, 200, 0).split()[1]) / 1e9 if file else 0
        return time.perf_counter() - waited, 0

    def read_memory(self, *, reset: bool) -> tuple[float, float]:
        """Bytes in use now, and at the peak since the last reset."""
        if self.log.plan["cost"] == "gpu memory":
            if not torch.cuda.is_initialized():
                return 0, 0
            if reset:
                torch.cuda.reset_peak_memory_stats()
            return torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()
        if reset and "clear_refs" in self.files:
            os.write(self.files["clear_refs"], b"5")
        status = os.pread(self.files["status"], 4096, 0)
        now, peak, mapped = (
            int(status.partition(name)[2].split(None, 1)[0]) << 10
            for name in (b"VmRSS:", b"VmHWM:", b"RssFile:")
        )
        return now - mapped, peak - mapped
