"""Measure the time and the memory of a repro's own work, and seed its random numbers.

The import of a library is left out wherever it happens, since torch imports much of itself on
first use. Only the checks of output, time and memory ask for this.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import sys
import time

TYPE_CHECKING = False  # importing typing would slow the start of every run
if TYPE_CHECKING:
    from typing import Any

    from .torchbisect_record import as_importlib
else:
    from torchbisect_record import as_importlib

BOOTSTRAP: Any = sys.modules["_frozen_importlib"]
# For each module with a global generator: the functions that seed it and that return its state.
GENERATORS = {
    "random": ("seed", "getstate"),
    "numpy.random": ("seed", "get_state"),
    "torch": ("manual_seed", "get_rng_state"),
}
COMPILING = ("compile_inner", "bw_compiler")  # dynamo's and Inductor's outermost timed functions
# Their entries in `compilation_time_metrics`, whose names depend on the release.
COMPILE_METRICS = (
    ("_compile.compile_inner", "_compile.<locals>.compile_inner", "_compile"),
    ("compile_fx.<locals>.bw_compiler",),
)


@as_importlib
def read_memory() -> tuple[int, int]:
    """Bytes in use now and at the peak, without mapped files such as torch's code."""
    with open("/proc/self/status", "rb") as file:
        fields = dict(line.split()[:2] for line in file if line.endswith(b"kB\n"))
    now, peak, files = (
        int(fields.get(name, 0)) << 10 for name in (b"VmRSS:", b"VmHWM:", b"RssFile:")
    )
    return now - files, peak - files


@as_importlib
def read_clocks() -> tuple[float, float]:
    """Seconds of the wall clock, and seconds that this thread has waited for a free core."""
    try:
        with open("/proc/thread-self/schedstat", "rb") as file:
            waited = int(file.read().split()[1]) / 1e9
    except OSError:  # a kernel without scheduler statistics
        waited = 0
    return time.perf_counter(), waited


class Meter:
    def __init__(self) -> None:
        self.folder, self.thread = f"{os.getcwd()}/", _thread.get_ident()
        self.find_and_load = BOOTSTRAP._find_and_load
        self.in_library = False
        self.states: dict[str, str] = {}  # of each generator, just after it was seeded
        self.imported = [0.0, 0.0]  # what `read_clocks` gained during imports
        self.imported_while_compiling = 0.0
        self.peak = self.baseline = 0
        self.facts: dict[str, object] = {}
        self.after_import(0)
        BOOTSTRAP._find_and_load = self.on_import
        self.started = read_clocks()

    @as_importlib
    def on_import(self, name: str, import_: Any) -> Any:
        if self.in_library or _thread.get_ident() != self.thread or self.is_own(name):
            return self.find_and_load(name, import_)
        self.in_library, before = True, read_clocks()
        in_use, peak = read_memory()
        self.peak = max(self.peak, peak - self.baseline)
        try:
            return self.find_and_load(name, import_)
        finally:
            self.after_import(in_use)
            self.in_library, after = False, read_clocks()
            for clock in (0, 1):
                self.imported[clock] += after[clock] - before[clock]
            frame: Any = sys._getframe()
            while frame and frame.f_code.co_name not in COMPILING:
                frame = frame.f_back
            self.imported_while_compiling += after[0] - before[0] if frame else 0

    @as_importlib
    def is_own(self, name: str) -> bool:
        path = self.folder + name.partition(".")[0]
        return os.path.exists(f"{path}.py") or os.path.isdir(path)

    @as_importlib
    def after_import(self, in_use_before: int) -> None:
        for name, (seed, _) in GENERATORS.items():
            if name not in self.states and hasattr(sys.modules.get(name), seed):
                getattr(sys.modules[name], seed)(0)
                self.states[name] = self.state_of(name)
        with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write("5")  # it sets the peak back to what is in use
        self.baseline += read_memory()[0] - in_use_before
        atexit.unregister(self.stop)
        atexit.register(self.stop)  # registered last, so it runs before the libraries' handlers

    @as_importlib
    def state_of(self, name: str) -> str:
        state: Any = getattr(sys.modules[name], GENERATORS[name][1], tuple)()
        parts = state if isinstance(state, tuple) else [state]
        return repr([part.tolist() if hasattr(part, "tolist") else part for part in parts])

    def stop(self) -> None:
        cuda: Any = sys.modules.get("torch.cuda")
        if cuda and cuda.is_initialized():
            cuda.synchronize()
            self.facts["gpu_bytes"] = cuda.max_memory_allocated()
        now = read_clocks()
        wall, waited = (now[n] - self.started[n] - self.imported[n] for n in (0, 1))
        # The time that other processes held the core is taken out of both parts alike.
        share = max(1 - waited / wall, 0)
        compiling = min(max(compile_seconds() - self.imported_while_compiling, 0), wall)
        self.facts["run_seconds"] = (wall - compiling) * share
        self.facts["compile_seconds"] = compiling * share
        self.facts["peak_bytes"] = max(self.peak, read_memory()[1] - self.baseline, 0)
        self.facts["drew_random"] = any(self.state_of(n) != s for n, s in list(self.states.items()))


def compile_seconds() -> float:
    metrics = getattr(sys.modules.get("torch._dynamo.utils"), "compilation_time_metrics", {})
    return sum(
        next((sum(metrics[name]) for name in names if name in metrics), 0)
        for names in COMPILE_METRICS
    )
