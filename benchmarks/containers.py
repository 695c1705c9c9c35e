"""A matrix in containers against the same in venvs, with the images and venvs made beforehand.

It runs the corpus on 2.7.1 and 2.8.0, without the repros that hang: they would take the same time
on both sides, and flatter the ratio. Set TORCHBISECT_BASE_IMAGE where there is no registry.
Usage: containers [ROUNDS]
"""

import sys
import tempfile

from benchmarks._harness import TORCHBISECT, timed
from torchbisect.runners.repro.corpus import find_repros

HANGING = ("tensordict_device", "tensordict_batch_size_device")


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 1
    names = [repro.name for repro in find_repros([], None) if repro.name not in HANGING]
    matrix = [*TORCHBISECT, "matrix", *names, "--torch", "2.7.1,2.8.0", "--fresh", "--runner"]
    seconds: dict[str, list[float]] = {"venv": [], "docker": []}
    with tempfile.TemporaryDirectory() as home:
        for _ in range(1 + rounds):  # the first round makes whatever is missing
            for runner, times in seconds.items():
                times.append(timed([*matrix, runner], {"TORCHBISECT_HOME": home}))
    venv, docker = (min(times[1:]) for times in seconds.values())
    print(f"venv {venv:.1f} s, docker {docker:.1f} s: {docker / venv:.2f} times the venv runner's")


if __name__ == "__main__":
    main()
