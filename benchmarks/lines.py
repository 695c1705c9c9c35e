"""What a bisection names for the changes whose file or operator is known, and what that costs.

The cost is the whole lines rung, with one run at a time, in runs of `python repro.py` on torch
2.8.0. SET is `cases`, `tuning` or `held_out`. Run `held_out` only to measure, never to tune.
Usage: lines [SET [PART OF A NAME ...]]
"""

import json
import os
import sys
import tempfile
from statistics import median
from typing import Any

from benchmarks._baseline import CASES, plain_python
from benchmarks._memory import PeakMemory
from torchbisect import bisect
from torchbisect.engine.bisect.answer import FoundChange

HANGS = {"partitioner_exponential_time": 40}  # the others get the default timeout


def named_first(change: FoundChange) -> str | None:
    files = [lines.file for lines in change.lines]
    return next(iter(files + [each.name for each in change.operators if each.confirmed]), None)


def judge(named: str | None, known: dict[str, Any]) -> str:
    """`near` is another file of the same pull request."""
    if named is None:
        return "none"
    if named in (known.get("file"), known.get("operator")):
        return "hit"
    return "near" if named in known.get("other_files", ()) else "WRONG"


def main() -> None:
    name, *parts = sys.argv[1:] or ["cases"]
    folder = CASES if name == "cases" else CASES / name
    changes = [
        (folder / f"{script}.py", known)
        for script, case in json.loads((folder / "expected.json").read_text()).items()
        for known in case["changes"]
        if known.keys() & {"file", "operator"} and known["basis"] != "guess"
        if not parts or any(part in script for part in parts)
    ]
    costs, verdicts = [], []
    with tempfile.TemporaryDirectory() as home, plain_python() as python, PeakMemory() as memory:
        os.environ["TORCHBISECT_HOME"] = home
        os.environ.setdefault("TORCHBISECT_JOBS", "1")
        for script, known in changes:
            _, cold = python(script), python(script)
            change, *_ = bisect(
                script,
                torch=f"{known['before']},{known['after']}",
                steady=True,
                fresh=True,
                timeout=HANGS.get(script.stem),
                runner="venv",
                device="cpu",
            ).changes
            (rung,) = (each for each in change.rungs if each.rung == "lines")
            costs += [rung.seconds / cold] if rung.seconds else []
            verdicts.append(judge(named := named_first(change), known))
            cost = rung.reason or (
                f"{rung.runs:3} runs, {rung.seconds:5.1f} s = {costs[-1]:4.1f} x {cold:4.1f} s"
            )
            where = f"{script.stem:31} {known['direction']:10} {change.after.version:6}"
            print(f"{where} {verdicts[-1]:5} {cost} {named} ({change.proof})", flush=True)
    print(
        *(f"{verdicts.count(each)} {each}" for each in ("hit", "near", "none", "WRONG")), sep=", "
    )
    print(
        f"cost: median {median(costs):.1f}, most {max(costs):.1f}; peak {memory.gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
