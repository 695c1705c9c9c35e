"""How soon a default bisection of PINA's repro prints its first line, against one cold run."""

import json
import os
import statistics
import subprocess
import tempfile
import time

from benchmarks._harness import TORCHBISECT

REPRO = "pina_label_tensor_backward"


def run(*arguments: str) -> tuple[float, float, str]:
    """Return the seconds until the first line and until the end, and all that was printed."""
    with tempfile.TemporaryDirectory() as home:
        variables = os.environ | {"TORCHBISECT_HOME": home, "TORCHBISECT_RUNNER": "venv"}
        started = time.monotonic()
        with subprocess.Popen(
            [*TORCHBISECT, *arguments], env=variables, stdout=subprocess.PIPE, text=True
        ) as process:
            assert process.stdout
            printed = process.stdout.readline()
            first = time.monotonic() - started
            printed += process.stdout.read()
        return first, time.monotonic() - started, printed


def cold_seconds(version: str) -> float:
    """The first call also installs whatever is missing."""
    _, _, printed = run("matrix", REPRO, "--torch", version, "--cold", "--json")
    return float(json.loads(printed)["cells"][0]["seconds"])


def main() -> None:
    cold = statistics.mean(min(cold_seconds(v), cold_seconds(v)) for v in ("2.7.1", "2.8.0"))
    first, whole, printed = run("bisect", REPRO, "--good", "2.7", "--bad", "2.8")
    print(printed)
    print(f"One cold run takes {cold:.1f} s, and the whole command {whole:.0f} s.")
    print(f"The first line came after {first:.1f} s, which is {first / cold:.1f} cold runs.")


if __name__ == "__main__":
    main()
