"""Warm runs against `python repro.py`, on torch 2.8.0 and one run at a time.

The repros are those of the corpus and of tests/cases that need only torch and do not hang there.
Each side starts from a new install.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from packaging.version import Version

from benchmarks._baseline import CASES, VERSION, plain_python
from benchmarks._memory import PeakMemory
from torchbisect import matrix
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.corpus import find_repros
from torchbisect.runners.repro.repro import Repro

ROUNDS = 7


def whole_matrix(scripts: list[Path]) -> float:
    """Time a whole matrix, including the warm server's start and the database writes."""
    started = time.perf_counter()
    matrix(scripts, torch=VERSION, runner="venv", device="cpu", fresh=True)
    return time.perf_counter() - started


def single_runs(repro: Repro) -> list[float]:
    with open_pipeline(
        load_settings(), RunOptions(runner="venv", device="cpu"), Progress()
    ) as pipeline:
        target = pipeline.planner.choose_target([repro], [Version(VERSION)])
        conditions = pipeline.planner.plan(
            repro, pipeline.indexes.catalog.build_ref(Version(VERSION), target), FixedInputs(target)
        ).conditions
        seconds = []
        for _ in range(1 + ROUNDS):  # the first starts the server
            started = time.perf_counter()
            assert pipeline.executor.run(repro, conditions, warm=True).warm
            seconds.append(time.perf_counter() - started)
        return seconds[1:]


def report(name: str, plain: float, ours: float) -> None:
    print(f"{name:24} python {plain:6.2f} s, warm {ours:6.2f} s: {plain / ours:4.1f} times faster")


def main() -> None:
    repros = [r for r in find_repros([], None) if not r.header.dependencies]
    repros += find_repros([CASES], None)
    scripts = [repro.path for repro in repros if repro.path]
    (subclass,) = (repro for repro in repros if repro.name == "subclass_backward")
    assert subclass.path
    with tempfile.TemporaryDirectory() as folder, plain_python() as python:
        os.environ.update(
            TORCHBISECT_CACHE=f"{folder}/cache", TORCHBISECT_HOME=folder, TORCHBISECT_JOBS="1"
        )
        (install := Path(folder, "install.py")).write_text("pass\n")
        whole_matrix([install])
        for name in ("first pass", "second pass"):
            plain = sum(map(python, scripts))
            with PeakMemory() as memory:
                report(f"{len(scripts)} repros, {name}", plain, whole_matrix(scripts))
            print(f"{'':24} peak memory {memory.gigabytes:.2f} GB")
        plain = median(python(subclass.path) for _ in range(ROUNDS))
        report(subclass.name, plain, median(single_runs(subclass)))


if __name__ == "__main__":
    main()
