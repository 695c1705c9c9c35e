"""False alarms and correct answers of the checks, beside the method of `asv find`.

It publishes 32 generated releases that are all the same. Its parts run two at a time, so each
always has one other busy process beside it.
Usage: checks [COMPARISONS [TRIALS]]
"""

import multiprocessing
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from packaging.version import Version

import torchbisect
from benchmarks._releases import publish
from torchbisect.engine.checks.check import CheckOptions
from torchbisect.engine.checks.choice import make_check
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.budget import Budget
from torchbisect.engine.trials.measure import measure_and_store
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro, load_repro
from torchbisect.runners.results.result import Conditions, Result

Search = Callable[[str, Path, int], tuple[bool, int]]  # whether it was right, and its runs
VERSIONS = [f"3.{minor}.0" for minor in range(32)]
ASV_SAMPLES = {"time": 10, "memory": 1}  # asv's defaults for one benchmark of one commit
GROWN = "import os, random, time, torch\ngrowth = 1.2 if torch.minor >= {culprit} else 1\n"
WORK = {
    "output": (
        "print(torch.__version__, os.getpid(), id(torch), time.time(), os.urandom(1)[0] % 10)\n"
        "print('loss', random.random() * growth, {'a', 'b'}, object())\n"
    ),
    "time": "sum(n * n for n in range(int(400_000 * growth)))\n",
    "memory": "b'x' * int(40e6 * growth)\n",
}


def write_repro(check: str, culprit: int, trial: int = 0) -> Path:
    path = Path(f"{check}_{culprit}_{trial}.py")
    path.write_text(GROWN.format(culprit=culprit) + WORK[check])
    return path


@contextmanager
def opened(path: Path) -> Iterator[tuple[Session, Repro, list[Conditions]]]:
    settings, repro = load_settings(), load_repro(path)
    with open_pipeline(settings, RunOptions(), Progress()) as pipeline, Store(settings) as store:
        store.repros.keep(repro)
        target = pipeline.planner.choose_target([repro], [Version(VERSIONS[0])])
        builds = (pipeline.indexes.catalog.build_ref(Version(v), target) for v in VERSIONS)
        plans = (pipeline.planner.plan(repro, build, FixedInputs(target)) for build in builds)
        session = Session(pipeline, store, Budget(None, pipeline.progress))
        yield session, repro, [plan.measured.conditions for plan in plans if not plan.refusal]


def compare_equal_builds(name: str, count: int) -> str:
    """Each comparison has new runs, and new warm servers, of two releases with the same code."""
    verdicts, runs = [], 0
    with opened(write_repro(name, len(VERSIONS))) as (session, repro, builds):
        for number in range(count):
            old, new = (builds[(number + n) % len(builds)] for n in (0, 1))
            session.pipeline.executor.release()
            check = make_check(CheckOptions(name=name)).against(old)
            if isinstance(check, OutputCheck):
                before = measure_and_store(session, repro, check, old)
                check, runs = OutputCheck(good=before), runs + len(before.samples)
            after = measure_and_store(session, repro, check, new)
            runs += len(after.samples) * (1 if name == "output" else 2)
            is_alarm = name != "output" and check.direction(Result(old, after.outcome), after)
            verdicts.append(Verdict.BAD if is_alarm else check.verdict(after))
    alarms, unknown = verdicts.count(Verdict.BAD), verdicts.count(Verdict.UNKNOWN)
    return f"{alarms} false alarms and {unknown} unknown in {count}, {runs / count:.1f} runs each"


def with_torchbisect(name: str, path: Path, culprit: int) -> tuple[bool, int]:
    answer = torchbisect.bisect(
        path, good=VERSIONS[0], bad=VERSIONS[-1], check=name, until="release"
    )
    found = [(change.before.version, change.after.version) for change in answer.changes]
    with Store(load_settings()) as store:
        stored = (result.measurements for result in store.results_of(path.stem))
        runs = sum(len(each.samples) + len(each.baseline_samples) for each in stored if each)
    return found == [(VERSIONS[culprit - 1], VERSIONS[culprit])], runs


def with_asv_method(name: str, path: Path, culprit: int) -> tuple[bool, int]:
    """Measure each build once, and go on in the half across which the median grows more."""
    with opened(path) as (session, repro, builds):

        @cache
        def cost(position: int) -> float:
            session.pipeline.executor.release()
            results = (
                session.pipeline.executor.run(repro, builds[position], warm=True)
                for _ in range(ASV_SAMPLES[name])
            )
            samples = [result.samples[0] for result in results]
            return statistics.median(
                (s.run_seconds if name == "time" else s.peak_bytes) or 0 for s in samples
            )

        low, high = 0, len(VERSIONS) - 1
        while high - low > 1:
            middle = (low + high) // 2
            is_left = cost(middle) - cost(low) >= cost(high) - cost(middle)
            low, high = (low, middle) if is_left else (middle, high)
    return high == culprit, cost.cache_info().currsize * ASV_SAMPLES[name]


def place_planted_growth(name: str, count: int, search: Search) -> str:
    dice = random.Random(name)
    culprits = [dice.randrange(1, len(VERSIONS)) for _ in range(count)]
    trials = [search(name, write_repro(name, c, n), c) for n, c in enumerate(culprits)]
    right, runs = (sum(column) for column in zip(*trials, strict=True))
    found = f"right in {right} of {count}, {runs / count:.0f} runs each"
    return f"grown by 20%, {search.__name__}: {found}"


def report(name: str, part: Callable[[str], str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(publish(VERSIONS, Path(folder)))
        print(f"{name}: {part(name)}", flush=True)


def stay_busy() -> None:
    while True:
        pass


def main() -> None:
    comparisons, trials = [*map(int, sys.argv[1:]), *[200, 20][len(sys.argv) - 1 :]]
    equal = partial(compare_equal_builds, count=comparisons)
    ours, asv = (
        partial(place_planted_growth, count=trials, search=search)
        for search in (with_torchbisect, with_asv_method)
    )
    parts = [(name, part) for name in ASV_SAMPLES for part in (equal, ours, asv)]
    with multiprocessing.Pool(2) as pool:
        started = [pool.apply_async(report, each) for each in [*parts, ("output", equal)]]
        pool.apply_async(stay_busy)  # beside the last part
        for each in started:
            each.get()


if __name__ == "__main__":
    main()
