"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

TORCHBISECT = [sys.executable, "-m", "torchbisect"]


def timed(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> float:
    """Wall-clock seconds of a command that must succeed."""
    os.sync()  # flush the previous command's writes, so that they are not timed
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | dict(variables or {}), check=True, stdout=sys.stderr)
    return time.perf_counter() - started
