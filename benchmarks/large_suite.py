"""The CPU time of storing and reading a large suite's results, against that of pytest's run.

The tests do nothing, so a real suite's share of overhead is smaller. Usage: large_suite [TESTS]
"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks._store import environment, result
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.projects.reading import project_from_files
from torchbisect.runners.repro.repro import WHOLE_SUITE, Project

TESTS = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_it(n): pass\n"


def pytest_seconds(folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def store_seconds(home: Path, source: str, count: int) -> tuple[float, float]:
    """Return the time to store the results, and the time to read them back."""
    suite = project_from_files("suite", {"test_it.py": source.encode()}, ["pytest"], Project())
    on = environment(0)
    whole = replace(result(suite, on, fails=True), test_id=WHOLE_SUITE)
    tests = [
        replace(result(suite, on, fails=n % 100 == 0), test_id=f"test_it.py::test_it[{n}]")
        for n in range(count)
    ]
    with Store(load_settings().model_copy(update={"home": home, "database_url": None})) as store:
        store.repros.keep(suite)
        started = time.process_time()
        store.add_suite(suite, whole, tests)
        stored = time.process_time()
        assert len(store.parts_of(whole.id)) == count
        return stored - started, time.process_time() - stored


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    with tempfile.TemporaryDirectory() as folder:
        source = TESTS.format(count)
        Path(folder, "test_it.py").write_text(source)
        baseline = pytest_seconds(Path(folder))
        storing, reading = store_seconds(Path(folder, "home"), source, count)
    print(f"pytest runs {count:,} tests in {baseline:.1f} s")
    print(f"their results are stored in {storing:.1f} s, and read in {reading:.1f} s")


if __name__ == "__main__":
    main()
