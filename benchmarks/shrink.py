"""`shrink` on the programs of tests/cases/padded, and then shrinkray for five times as long.

shrinkray gets the same test: the program passes on the good build, and has its bug on the bad one.
It needs Python 3.12, so install it apart: `uv tool install shrinkray`.
Usage: shrink [--shrinkray PROGRAM] [PART OF A NAME ...]
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from packaging.version import Version

from benchmarks._baseline import CASES
from torchbisect import shrink
from torchbisect.engine.shrink.script import lines_of_code
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.runners.venv_runner import VenvRunner

LEAD = 5
# The good and the bad release, the check, and for shrinkray the text that marks the bug.
PROGRAMS = {
    "cond_branch_returns_view": ("2.7.1", "2.8.0", "exit", "Encountered aliasing"),
    "norm_negative_dim_wrong_shape": ("2.7.1", "2.8.0", "exit", "AssertionError"),
    "vector_norm_out_single_element": ("2.7.1", "2.8.0", "exit", "dtype"),
    "hardswish_gradient": ("2.7.1", "2.8.0", "output", "stem"),
    "dropout_training_step": ("2.6.0", "2.7.0", "time", ""),
}
TEST = """\
import subprocess, sys

good, bad, check, mark, script = sys.argv[1:]
# The time leaves out the import of torch, as that of torchbisect does.
TIMED = '''import runpy, sys, time, torch, torch._dynamo
start = time.perf_counter()
runpy.run_path(sys.argv[1], run_name="__main__")
print("", time.perf_counter() - start)'''


def run(python):
    command = [python, *["-c", TIMED] * (check == "time"), script]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode and (python == good or check != "exit"):
        sys.exit(1)
    text = done.stderr if check == "exit" else done.stdout
    marked = [line for line in text.splitlines() if mark in line]
    return done.returncode, marked, check == "time" and float(text.split()[-1])


status, lines, seconds = run(bad)
if check == "exit":
    sys.exit(not (status and lines and run(good)))
if check == "output":
    sys.exit(not (lines and lines != run(good)[1] and lines == run(bad)[1]))
sys.exit(seconds < run(good)[2] + 0.12 or run(bad)[2] < run(good)[2] + 0.12)
"""


@contextmanager
def pythons(*versions: str) -> Iterator[list[str]]:
    options = RunOptions(runner="venv", device="cpu")
    with open_pipeline(load_settings(), options, Progress()) as pipeline, ExitStack() as held:
        runner, target = pipeline.executor.runner, pipeline.planner.choose_target([], [])
        assert isinstance(runner, VenvRunner)
        environments = (pipeline.planner.bare_environment(Version(v), target) for v in versions)
        yield [f"{held.enter_context(runner.hold(each))[0]}/bin/python" for each in environments]


def shrinkray_lines(program: str, name: str, builds: list[str], seconds: float) -> int:
    """Its smallest script within that time."""
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "repro.py")).write_text(
            (CASES / "padded" / f"{name}.py").read_text()
        )
        (test := Path(folder, "test.py")).write_text(TEST)
        command = shlex.join([sys.executable, str(test), *builds, *PROGRAMS[name][2:]])
        options = ["--ui", "basic", "--input-type", "arg", "--timeout", "60", "--no-history"]
        with subprocess.Popen(
            [
                program,
                *options,
                "--memory-limit=0",
                f"--parallelism={os.cpu_count()}",
                command,
                script,
            ],
            cwd=folder,
            stdout=sys.stderr,
            start_new_session=True,
        ) as process:
            with suppress(subprocess.TimeoutExpired):
                if process.wait(seconds):
                    sys.exit("shrinkray failed")
            text = script.read_text()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        return lines_of_code(text)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--shrinkray")
    parser.add_argument("parts", nargs="*", default=[""])
    asked = parser.parse_args()
    for name, (good, bad, check, _) in PROGRAMS.items():
        if not any(part in name for part in asked.parts):
            continue
        with tempfile.TemporaryDirectory() as home, pythons(good, bad) as builds:
            os.environ |= {"TORCHBISECT_HOME": home, "TORCHBISECT_RUNNER": "venv"}
            started, path = time.perf_counter(), CASES / "padded" / f"{name}.py"
            shrunk = shrink(path, good=good, bad=bad, check=check, device="cpu", out=f"{home}/x.py")
            seconds = time.perf_counter() - started
            print(shrunk.source, *shrunk.notes, sep="\n", file=sys.stderr)
            sizes = f"{shrunk.lines_before} to {shrunk.lines_after} lines"
            print(f"{name}: {sizes}, {shrunk.runs} runs, {seconds:.0f} s", flush=True)
            if asked.shrinkray:
                lines = shrinkray_lines(asked.shrinkray, name, builds, LEAD * seconds)
                print(f"  shrinkray: {lines} lines after {LEAD * seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
