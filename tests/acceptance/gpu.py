"""Run the corpus and each check on CUDA, warm and cold, in an environment that already exists.

The checks compare the Python with a script that starts it with PLANTED set.
Usage: python -m tests.acceptance.gpu PYTHON [--device cpu]
"""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from torchbisect import bisect, matrix
from torchbisect.runners.common import machine
from torchbisect.runners.common.errors import TorchbisectError

START = """\
import os
import torch

device, planted = os.environ["TORCHBISECT_DEVICE"], "PLANTED" in os.environ
"""
PLANTED = {
    "exit": "assert torch.ones(2, device=device).sum().item() == 2 + planted",
    "output": "print(torch.ones(2 + planted, device=device).sum().item())",
    "time": (
        "x = torch.ones((4096, 4096) if device == 'cuda' else (512, 512), device=device)\n"
        "for _ in range(120 if planted else 30):\n    x @ x"
    ),
    "memory": "x = torch.ones((300 if planted else 50) << 20, dtype=torch.uint8, device=device)",
}


def corpus_problems(python, device):
    grids = [matrix(interpreter=[python], device=device, cold=c, fresh=True) for c in (False, True)]
    for warm, cold in zip(*(grid.cells for grid in grids), strict=True):
        outcomes = warm.result.outcome, cold.result.outcome
        print(f"{cold.repro}: warm {outcomes[0]}, cold {outcomes[1]}", cold.result.signature or "")  # noqa: T201
        if outcomes[0] != outcomes[1] or not cold.expected:
            yield cold.repro
    if all(cell.result.seconds is None for cell in grids[1].cells):
        yield "no repro ran"


def check_problems(python, device, folder):
    other = folder / "planted"
    other.write_text(f'#!/bin/sh\nPLANTED=1 exec {shlex.quote(python)} "$@"\n')
    other.chmod(0o755)
    for check, body in PLANTED.items():
        (script := folder / f"{check}_change.py").write_text(f"{START}{body}\n")
        for mode in ("warm", "cold"):
            answer = bisect(
                script,
                interpreter=[python, other],
                good=python,
                bad=str(other),
                check=check,
                until="release",
                device=device,
                cold=mode == "cold",
                fresh=True,
            )
            found = [change.check for change in answer.changes] == [check]
            print(f"{check}, {mode}: the planted change was {'found' if found else 'missed'}")  # noqa: T201
            yield from [] if found else [f"{check}, {mode}"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("python")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    asked = parser.parse_args()
    if asked.device == "cuda" and not machine.gpus():
        sys.exit("Nothing was tested: nvidia-smi finds no GPU.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"TORCHBISECT_HOME": f"{folder}/home", "TORCHBISECT_UPSTREAM": "off"}
        try:
            problems = [*corpus_problems(asked.python, asked.device)]
            problems += check_problems(asked.python, asked.device, Path(folder))
        except TorchbisectError as error:
            sys.exit(str(error))
    sys.exit(f"These went wrong: {'; '.join(problems)}." if problems else 0)


if __name__ == "__main__":
    main()
