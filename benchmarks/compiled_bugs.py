"""How soon the stage of a compiled bug is named, beside torch's CompilerBisector and its minifier.

Each tool has compiled another program before, so it has the compiler's headers and none of the
bug's kernels. Torch's tools get a script that asserts, which torchbisect does not need.
Usage: compiled_bugs [PART OF A NAME ...]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from benchmarks._baseline import CASES, new_venv
from benchmarks._harness import TORCHBISECT

RELEASE, MOST_SECONDS = "2.11.0", 180
BUGS = {  # with the arguments that make the script assert
    "keypoints/keypoints.py": ["--check"],
    "inductor_argmax_transposed.py": [],
    "norm_negative_dim_wrong_shape.py": [],
    "expand_row_write/expand_row_write.py": [],
    "tuning/function_same_tensor_twice.py": [],
    "int64_arange/int64_arange.py": [],
}
_OTHER_PROGRAM = "import torch\nprint(torch.compile(lambda x: x.sin() + 1)(torch.ones(33)).sum())"
_IN_ONE_PROCESS = """
import runpy, sys, torch
from torch._inductor.compiler_bisector import CompilerBisector

def passes():
    torch._dynamo.reset()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        return False
    return True

del sys.argv[0]
print("Bisection complete:", CompilerBisector.do_bisect(passes))
"""
_STAGE = re.compile(r"\s+Stage\s+(?!Not known)")


@dataclass(frozen=True)
class Found:
    seconds: float
    answer: str | None

    def __str__(self) -> str:
        if self.answer is None and self.seconds >= MOST_SECONDS:
            return f"stopped after {MOST_SECONDS} s"
        return f"{self.seconds:.1f} s, {self.answer or 'no answer'}"


def ours(script: str) -> Found:
    command = [*TORCHBISECT, "bisect", script, "--bad", RELEASE, "--good", "eager"]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        lines = [(time.monotonic() - started, line) for line in process.stdout]
    print(*(line for _, line in lines), sep="", file=sys.stderr)
    stages = (Found(at, " ".join(line.split()[1:])) for at, line in lines if _STAGE.match(line))
    return next(stages, Found(time.monotonic() - started, None))


class TorchsTool:
    """Runs Python with a cache of its own."""

    def __init__(self, python: Path, cache: Path) -> None:
        self._python = python
        self._variables = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
        self.run("-c", _OTHER_PROGRAM)

    def run(self, *arguments: str | Path, **variables: str) -> str:
        command = ["timeout", str(MOST_SECONDS), self._python, *arguments]
        done = subprocess.run(
            command, env=self._variables | variables, capture_output=True, text=True, check=False
        )
        return done.stdout + done.stderr


def bisector(tool: TorchsTool, *arguments: str | Path) -> Found:
    started = time.monotonic()
    found = re.search(r"Bisection complete: BisectionResult\((.*)\)", tool.run(*arguments))
    return Found(time.monotonic() - started, found[1] if found else None)


def minifier(tool: TorchsTool, words: list[str]) -> Found:
    """It writes a launcher if it sees the bug, and that launcher writes the small repro."""
    started = time.monotonic()
    for stage in ("aot", "dynamo"):
        with tempfile.TemporaryDirectory() as debug:
            level = {"TORCHDYNAMO_REPRO_AFTER": stage, "TORCHDYNAMO_REPRO_LEVEL": "4"}
            tool.run(*words, TORCH_COMPILE_DEBUG_DIR=debug, **level)
            if launcher := next(Path(debug).rglob("minifier_launcher.py"), None):
                with chdir(debug):
                    said = tool.run(launcher, TORCH_COMPILE_DEBUG_DIR=debug)
                print(said[-500:], file=sys.stderr)
                if any(Path(debug).rglob("repro.py")):
                    return Found(time.monotonic() - started, f"a repro after {stage}")
    return Found(time.monotonic() - started, None)


def plain_run(tool: TorchsTool, words: list[str]) -> float:
    """No tool can name a stage in less time than one run of the script takes."""
    started = time.monotonic()
    tool.run(*words)
    return time.monotonic() - started


def side_by_side(python: Path, folder: Path) -> Callable[[str, list[str]], float | None]:
    """Return a function that prints a bug's row, and gives our time over the faster bisector's."""
    line, process, minify, plain = (TorchsTool(python, folder / f"cache_{n}") for n in range(4))
    Path("other.py").write_text(_OTHER_PROGRAM)
    ours("other.py")

    def compare(path: str, arguments: list[str]) -> float | None:
        script = Path(shutil.copy(CASES / path, ".")).name
        words = [script, *arguments]
        found = ours(script)
        theirs = [
            bisector(line, "-m", "torch._inductor.compiler_bisector", "run", python, *words),
            bisector(process, "-c", _IN_ONE_PROCESS, *words),
        ]
        print(f"{script}\n  torchbisect: {found}\n  CompilerBisector's command line: {theirs[0]}")
        print(f"  In one process: {theirs[1]}\n  Minifier: {minifier(minify, words)}")
        print(f"  One plain run: {plain_run(plain, words):.1f} s", flush=True)
        times = [each.seconds for each in theirs if each.answer]
        return found.seconds / min(times) if found.answer and times else None

    return compare


def main() -> None:
    with new_venv(RELEASE) as (folder, python), chdir(folder):
        os.environ["TORCHBISECT_RUNNER"] = "venv"
        os.environ["TORCHBISECT_CACHE"] = str(folder / "cache")
        os.environ["TORCHBISECT_HOME"] = str(folder / "home")
        compare = side_by_side(python, folder)
        asked = [path for path in BUGS if any(part in path for part in sys.argv[1:] or [""])]
        ratios = [ratio for path in asked if (ratio := compare(path, BUGS[path]))]
    print(f"The stage takes a median of {statistics.median(ratios):.2f} of the faster one's time.")


if __name__ == "__main__":
    main()
