"""False alarms of the output check, on a program that logs from two ranks and writes a checkpoint.

One tiny release is measured RESULTS times, each time with new runs, and every two of these results
are compared. So 21 results give 210 comparisons, which share their runs. A release with another
loss is then compared with each, to show that the check is not simply blind.
Usage: output_noise [RESULTS]
"""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

from uv import find_uv_bin

from benchmarks.checks import opened, report
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.trials.measure import measure_and_store

SAVERS = Path(__file__).resolve().parent.parent / "tests" / "support" / "saved_tensors.py"
HEADER = '# /// script\n# [tool.torchbisect]\n# env = {{PYTHONPATH = "{}"}}\n# ///\n'
PROGRAM = """
import logging, os, subprocess, time, torch

if "RANK" not in os.environ:
    command = [sys.executable, __file__]
    ranks = [subprocess.Popen(command, env={**os.environ, "RANK": rank}) for rank in "01"]
    sys.exit(any([rank.wait() for rank in ranks]))

from tqdm import tqdm

rank, loss, start = int(os.environ["RANK"]), 1.0, time.time()
logging.basicConfig(level="INFO", format=f"%(asctime)s [%(process)d] rank {rank}: %(message)s")
logging.info("torch %s starts at %s in %s", torch.__version__, time.strftime("%H:%M"), os.getcwd())
for epoch in range(3):
    bar = tqdm(range(8), desc=f"epoch {epoch}", mininterval=0.005)
    for step in bar:
        time.sleep(os.urandom(1)[0] / 60_000)
        loss *= 0.9 + rank / 100 + torch.minor / 1000
        bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        if step == 4:
            logging.info("step %d loss %.5f", step, loss)
    logging.info("epoch %d loss %.5f after %.1f s", epoch, loss, time.time() - start)
print(f"rank {rank} took {time.time() - start:.0f} s")
if rank == 0:
    os.makedirs(folder := time.strftime("runs/%Y%m%d-%H%M"))
    save_torch({"w": Tensor([loss] * 100), "saved": time.time()}, f"{folder}/last.pt")
"""


def false_alarms(_name: str, count: int, libraries: Path) -> str:
    path, check = Path("ranks.py"), OutputCheck()
    path.write_text(HEADER.format(libraries) + SAVERS.read_text() + PROGRAM)
    with opened(path) as (session, repro, builds):
        results = [measure_and_store(session, repro, check, builds[0]) for _ in range(count)]
        changed = measure_and_store(session, repro, check, builds[1])
    comparisons = [check.difference(*pair) for pair in combinations(results, 2)]
    alarms = sum(map(bool, comparisons))
    unsure = sum(each is None or bool(each.caveat) for each in comparisons)
    seen = sum(bool(check.difference(each, changed)) for each in results)
    runs = sum(len(each.samples) for each in results) / count
    return (
        f"{alarms} false alarms and {unsure} caveats in {len(comparisons)} comparisons of {count} "
        f"results, {runs:.1f} runs each; another loss was seen in {seen} of {count}"
    )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 21
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--quiet", "--python", sys.executable, "--target", folder]
        subprocess.run([find_uv_bin(), *install, "tqdm"], check=True)
        report("output", partial(false_alarms, count=count, libraries=Path(folder)))


if __name__ == "__main__":
    main()
