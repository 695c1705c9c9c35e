"""Seeded histories of a package's releases, each with the truth about its bugs."""

import random
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from packaging.version import Version

from torchbisect.engine.bisect.request import Request, make_request

Kind = Literal["steady", "flaky", "time"]
FINE = "."
ERRORS = {"A": "Cannot fuse a view with its aliased input", "B": "expected a contiguous tensor"}
SLOWDOWN, LEVELS_APART = 3, 5
PATH = "torch/ops.py"
CALLED, UNCALLED = ("load", "scale", "store"), ("export", "describe")


@dataclass(frozen=True)
class World:
    seed: int
    kind: Kind
    bugs: dict[Version, str]  # for each release FINE or a key of ERRORS; for a time, "A" is slow
    rate: float  # how often a release with a bug shows it
    slow_share: float  # of the processes, whose time is at the higher of two levels
    untestable: frozenset[Version]
    guilty: str | None  # the function whose line decides the bug; None if native code does
    stored: tuple[Version, ...]  # the releases that an earlier command has run
    request: Request

    @classmethod
    def make(cls, seed: int) -> "World":
        dice = random.Random(seed)
        kinds: list[Kind] = ["steady", "flaky", "time"]
        (kind,) = dice.choices(kinds, weights=[6, 3, 1])
        releases = [
            Version(f"2.{minor}.{patch}")
            for minor in range(4, 4 + dice.randint(2, 6))
            for patch in range(dice.choice([1, 1, 2]))
        ]
        bugs = _come_and_go(dice, releases, "AB" if kind == "steady" else "A")
        has_lines = kind == "time" or dice.random() < 0.1
        return cls(
            seed,
            kind,
            bugs,
            rate=dice.choice([0.05, 0.2, 0.4, 0.4, 0.7, 0.9]) if kind == "flaky" else 1,
            slow_share=dice.choice([0, 0.2, 0.5]) if kind == "time" else 0,
            untestable=frozenset(each for each in releases if dice.random() < 0.08),
            guilty=dice.choice([*CALLED, None, None]),
            stored=tuple(each for each in releases if seed % 3 == 0 and dice.random() < 0.5),
            request=make_request(
                **_ends(dice, bugs, needs_both=kind == "time"),
                until="lines" if has_lines else dice.choice(["release", "commit"]),
                skip=("nightly", "commit"),
            ),
        )

    @cached_property
    def releases(self) -> list[Version]:
        return list(self.bugs)

    def fails(self, version: Version) -> bool:
        return self.kind != "time" and self.has_bug(version)

    def has_bug(self, version: Version) -> bool:
        return self.bugs[version] != FINE

    def source(self, version: Version) -> str:
        """Return its file. Each function has a line that changes in most releases to no effect."""
        dice, functions = random.Random(f"{self.seed} {version}"), []
        for name in (*CALLED, *UNCALLED):
            last = f"bug = {self.bugs[version]!r}" if name == self.guilty else "bug = None"
            functions.append(
                f"def {name}():\n    size = {dice.randrange(3)}\n    work(size)\n    {last}\n"
            )
        return "\n".join(functions)


def _come_and_go(dice: random.Random, releases: list[Version], letters: str) -> dict[Version, str]:
    bugs, bug = {}, dice.choice([FINE, FINE, FINE, "A"])
    for release in releases:
        bugs[release] = bug
        if dice.random() < 0.3:
            bug = dice.choice([each for each in FINE + letters if each != bug])
    return bugs


def _ends(dice: random.Random, bugs: dict[Version, str], *, needs_both: bool) -> dict[str, str]:
    """Most users name ends that they have seen. Some are wrong, and some name none."""
    good, bad = dice.sample(list(bugs), 2)
    fine, broken = ([v for v in bugs if (bugs[v] == FINE) == is_fine] for is_fine in (True, False))
    if fine and broken and dice.random() < 0.8:
        good, bad = dice.choice(fine), dice.choice(broken)
    both = {"good": str(good), "bad": str(bad)}
    within = both | {"torch": f"{min(good, bad)}..{max(good, bad)}"}
    others = [] if needs_both else [{}, {}, {"good": str(good)}, {"bad": str(bad)}]
    return dice.choice([both, both, within, *others])
