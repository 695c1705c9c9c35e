"""The CPU time of `torchbisect --help`, against that of importing the library that prints it."""

import resource
import statistics
import subprocess
import sys

from benchmarks._harness import TORCHBISECT

ROUNDS = 30
COMMANDS = ([sys.executable, "-c", "import typer, typer.rich_utils"], [*TORCHBISECT, "--help"])


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    rounds = [[cpu_seconds(command) for command in COMMANDS] for _ in range(ROUNDS)]
    typer, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"typer {typer:.3f} s, torchbisect --help {ours:.3f} s: {ours / typer:.2f} times as much")


if __name__ == "__main__":
    main()
