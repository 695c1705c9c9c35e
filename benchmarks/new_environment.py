"""From nothing to a first `import torch`: torchbisect against `python -m venv` and pip.

Both sides start with an empty download cache, and install the same wheels from the same index.
Usage: new_environment [VERSION]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks._harness import TORCHBISECT, timed


def with_pip(folder: Path, version: str) -> float:
    python = folder / "venv" / "bin" / "python"
    install = [
        "-m",
        "pip",
        "install",
        "--quiet",
        f"--cache-dir={folder}/cache",
        f"torch=={version}",
        "numpy",
    ]
    seconds = timed([sys.executable, "-m", "venv", folder / "venv"]) + timed([python, *install])
    return seconds + timed([python, "-c", "import torch"])


def with_torchbisect(folder: Path, version: str) -> float:
    (folder / "first.py").write_text("import torch\n")
    empty = {"TORCHBISECT_CACHE": str(folder / "cache"), "TORCHBISECT_HOME": str(folder / "home")}
    command = [*TORCHBISECT, "matrix", str(folder / "first.py"), "--torch", version]
    # With upstream off, both sides take the package index's wheel, and not a smaller CPU one.
    return timed([*command, "--runner", "venv"], empty | {"TORCHBISECT_UPSTREAM": "off"})


def main() -> None:
    version = sys.argv[1] if sys.argv[1:] else "2.8.0"
    seconds = []
    for way in (with_pip, with_torchbisect):
        with tempfile.TemporaryDirectory() as folder:
            seconds.append(way(Path(folder), version))
    pip, ours = seconds
    print(f"torch {version}: venv and pip {pip:.1f} s, torchbisect {ours:.1f} s")
    print(f"torchbisect is ready {pip / ours:.1f} times sooner")


if __name__ == "__main__":
    main()
