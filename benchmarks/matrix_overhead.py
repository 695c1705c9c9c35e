"""A matrix that asks for no check, against the same matrix in another version of torchbisect.

It runs the corpus on 2.7.1 and 2.8.0, without the repros that hang. The two programs take turns.
Usage: matrix_overhead OTHER_PROGRAM [ROUNDS]
"""

import statistics
import sys
import tempfile

from benchmarks._harness import TORCHBISECT, timed
from benchmarks.containers import HANGING
from torchbisect.runners.repro.corpus import find_repros


def main() -> None:
    programs = [[sys.argv[1]], TORCHBISECT]
    rounds = int(sys.argv[2]) if sys.argv[2:] else 2
    names = [repro.name for repro in find_repros([], None) if repro.name not in HANGING]
    matrix = ["matrix", *names, "--torch", "2.7.1,2.8.0", "--runner", "venv"]

    def seconds(program: list[str]) -> float:
        with tempfile.TemporaryDirectory() as home:
            return timed([*program, *matrix], {"TORCHBISECT_HOME": home})

    seconds(TORCHBISECT)  # this installs whatever is missing
    times: list[list[float]] = [[], []]
    for number in range(rounds):
        for side in (number % 2, 1 - number % 2):
            times[side].append(seconds(programs[side]))
    other, ours = map(statistics.mean, times)
    print(f"the other {other:.1f} s, this one {ours:.1f} s: {ours / other:.2f} times as long")
    print("each run:", *([round(each, 1) for each in side] for side in times))


if __name__ == "__main__":
    main()
