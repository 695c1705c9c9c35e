"""Wrong answers and runs of the search for guilty packages, on simulated environments.

Two environments differ in 2 to 64 packages, some of which drag others along or do not load apart.
Usage: packages [PAIRS]
"""

import sys
from statistics import mean

from benchmarks._environments import Environments, search


def main() -> None:
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10_000)
    attempts = [search(Environments.make(seed)) for seed in seeds]
    wrong = {seed: each.faults for seed, each in zip(seeds, attempts, strict=True) if each.faults}
    runs = [each.runs for each in attempts]
    print(f"{len(attempts)} pairs, {len(wrong)} wrong answers")
    print(f"{mean(each.has_group for each in attempts):.1%} name a group")
    print(f"mean {mean(runs):.1f} mixes, most {max(runs)}")
    for seed, faults in list(wrong.items())[:10]:
        print(f"seed {seed}: {'; '.join(faults)}")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
