"""What the sandbox costs: runs on torch 2.8.0, taking turns with a release that has none.

Each side has a cache of its own. The baseline's code comes from this repository's history.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
BASELINE, VERSION = "1bd7aad", "2.8.0"
SIDES = (BASELINE, "namespaces", "landlock")
TRANSFORMERS = (
    '# /// script\n# dependencies = ["transformers==4.57.1"]\n# ///\nimport transformers\n'
)
UNTIMED_RUNS = 3  # they install, learn what to preload, and compile


def serve() -> None:
    """Run each repro that standard input names, with the torchbisect on PYTHONPATH."""
    from packaging.version import Version

    from torchbisect.runners.common.progress import Progress
    from torchbisect.runners.common.settings import load_settings
    from torchbisect.runners.options import RunOptions
    from torchbisect.runners.pipeline.pipeline import open_pipeline
    from torchbisect.runners.pipeline.requirements import FixedInputs
    from torchbisect.runners.repro.repro import load_repro

    options = RunOptions(runner="venv", device="cpu")
    with open_pipeline(load_settings(), options, Progress()) as pipeline:
        for line in sys.stdin:
            how, path = line.strip().split(" ", 1)
            repro = load_repro(Path(path))
            target = pipeline.planner.choose_target([repro], [Version(VERSION)])
            build = pipeline.indexes.catalog.build_ref(Version(VERSION), target)
            conditions = pipeline.planner.plan(repro, build, FixedInputs(target)).conditions
            started = time.perf_counter()
            result = pipeline.executor.run(repro, conditions, warm=how == "warm")
            seconds = time.perf_counter() - started
            assert result.outcome.is_evidence, result.reason
            assert result.warm == (how == "warm")
            print(seconds, flush=True)


def start(side: str, folder: Path) -> subprocess.Popen[str]:
    source = ROOT
    if side == BASELINE:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", BASELINE])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source := folder / "source")
    variables = {"PYTHONPATH": str(source), "TORCHBISECT_CACHE": str(folder / side)}
    variables |= {"TORCHBISECT_HOME": str(folder / f"home-{side}"), "TORCHBISECT_SANDBOX": side}
    return subprocess.Popen(
        [sys.executable, "-P", __file__, "serve"],
        env=os.environ | variables,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def one_run(side: subprocess.Popen[str], how: str, path: Path) -> float:
    assert side.stdin
    assert side.stdout
    time.sleep(0.3)  # the last side may still be cleaning up
    print(how, path, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as held:
        (importer := Path(name, "import_transformers.py")).write_text(TRANSFORMERS)
        sides = [held.enter_context(start(side, Path(name))) for side in SIDES]
        for how, path, rounds in [
            ("warm", ROOT / "repros/subclass_backward.py", 41),
            ("warm", ROOT / "tests/cases/inductor_argmax_transposed.py", 41),
            ("cold", importer, 21),
        ]:
            table = [
                [one_run(side, how, path) for side in sides] for _ in range(UNTIMED_RUNS + rounds)
            ]
            base, *others = map(median, zip(*table[UNTIMED_RUNS:], strict=True))
            ratios = (
                f"{side} {seconds:.3f} s ({seconds / base:.3f} times)"
                for side, seconds in zip(SIDES[1:], others, strict=True)
            )
            print(f"{how} {path.stem}: {BASELINE} {base:.3f} s, {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main()
