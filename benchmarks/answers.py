"""Wrong sentences in the answers to simulated histories.

Their bugs come and go, some are flaky, some are slowdowns whose times have two levels, and some
builds cannot be tested. The search and its sentences are the real ones.
Usage: answers [HISTORIES [FIRST_SEED]]
"""

import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks._scripted import Simulation
from benchmarks._sentences import Truth, check_answer
from benchmarks._worlds import Kind, World

_SEEDS_SHOWN = 5


@dataclass
class Tally:
    """Each list holds the seeds of histories."""

    histories: Counter[Kind] = field(default_factory=Counter)
    runs: Counter[Kind] = field(default_factory=Counter)
    sentences: int = 0
    with_lines: list[int] = field(default_factory=list)
    innocent_lines: list[int] = field(default_factory=list)
    pins_with_a_failure: list[int] = field(default_factory=list)
    wrong: dict[Kind, list[int]] = field(default_factory=lambda: defaultdict(list))
    wrong_forms: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    unknown_sentences: dict[str, int] = field(default_factory=dict)


def simulate(seeds: Iterable[int], folder: Path) -> Tally:
    simulation, tally = Simulation(folder), Tally()
    for seed in seeds:
        world = World.make(seed)
        answer, executor = simulation.bisect(world)
        tally.histories[world.kind] += 1
        tally.runs[world.kind] += executor.count
        first = next(iter(answer.changes), None)
        _count(tally, Truth(world, executor.ran, executor.failed, answer, first))
    return tally


def _count(tally: Tally, truth: Truth) -> None:
    answer, seed = truth.answer, truth.world.seed
    pins = filter(None, [answer.pin, *(change.pin for change in answer.changes)])
    if any(version in Requirement(pin).specifier for pin in pins for version in truth.failed):
        tally.pins_with_a_failure.append(seed)
    if any(change.lines for change in answer.changes):
        tally.with_lines.append(seed)
    checked = list(check_answer(truth))
    tally.sentences += len(checked)
    tally.unknown_sentences |= {each.sentence: seed for each in checked if each.form is None}
    forms = {each.form for each in checked if each.form and not each.is_true}
    for form in forms:
        tally.wrong_forms[form].append(seed)
    if forms:
        tally.wrong[truth.world.kind].append(seed)
    if any(form.startswith("torch/") for form in forms):
        tally.innocent_lines.append(seed)


def main() -> None:
    count, first = [*map(int, sys.argv[1:]), *[10_000, 0][len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as folder:
        tally = simulate(range(first, first + count), Path(folder))
    print(f"{count} histories, {tally.sentences} sentences")
    print(f"pins that allow a release which was run and failed: {len(tally.pins_with_a_failure)}")
    print(f"answers that name lines: {len(tally.with_lines)}", end=", ")
    print(f"innocent ones: {len(tally.innocent_lines)}")
    for kind, histories in sorted(tally.histories.items()):
        wrong, runs = len(tally.wrong[kind]), tally.runs[kind] / histories
        print(f"{kind}: {wrong} of {histories} answers have a wrong sentence; mean {runs:.0f} runs")
    for form, seeds in sorted(tally.wrong_forms.items(), key=lambda each: -len(each[1])):
        print(f"{len(seeds):5} wrong: {form} (seeds {seeds[:_SEEDS_SHOWN]})")
    for sentence, seed in tally.unknown_sentences.items():
        print(f"not checked: {sentence} (seed {seed})")


if __name__ == "__main__":
    main()
