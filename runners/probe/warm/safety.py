"""Check that a process can be forked without its children sharing state."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

HARMLESS_FILES = ("/dev/null", "/dev/urandom", "/dev/random")


def open_files() -> dict[str, str]:
    found = {}
    for number in os.listdir("/proc/self/fd"):
        try:
            found[number] = os.readlink(f"/proc/self/fd/{number}")
        except OSError:  # the descriptor of the listing itself is closed by now
            continue
    return found


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def thread_count() -> int:
    return len(os.listdir("/proc/self/task"))


def generator_state(name: str) -> Any:
    """Return the state of a module's global random generator, or None if it has none."""
    module = vars(sys.modules[name]) if name in sys.modules else {}
    if name == "torch" and "default_generator" in module:
        return module["default_generator"].initial_seed()
    if name == "numpy.random" and "get_state" in module:
        return module["get_state"]()[1].tobytes()
    if name == "random" and module:
        return module["getstate"]()
    return None


class Safety:
    def __init__(self) -> None:
        self.files = open_files()
        self.unseeded: dict[str, Any] = {}
        self.reseeders: list[Any] = []

    def after_import(self, name: str) -> None:
        state = generator_state(name)
        if state is not None:
            module = sys.modules[name]
            self.unseeded[name] = state
            self.reseeders.append((module.default_generator if name == "torch" else module).seed)

    def problem(self) -> str | None:
        """Return why forking is unsafe, in words that follow "importing X", or else None."""
        if has_children():
            return "starts a process"
        for number, target in open_files().items():
            if number not in self.files and target not in HARMLESS_FILES:
                return "starts CUDA" if target.startswith("/dev/nvidia") else f"keeps {target} open"
        if any(generator_state(name) != state for name, state in self.unseeded.items()):
            return "seeds a random generator"
        if thread_count() > 1:
            # OpenBLAS starts threads too, but stops them before a fork and restarts them
            # afterwards.
            pid = os.fork()
            if pid == 0:
                os._exit(0)
            os.waitpid(pid, 0)
            for _ in range(20):  # a thread that was joined is listed for a moment longer
                if thread_count() == 1:
                    return None
                time.sleep(0.005)
            return "starts a thread"
        return None

    def reseed(self) -> None:
        """Reseed the random generators, as a new interpreter would."""
        for seed in self.reseeders:
            seed()
