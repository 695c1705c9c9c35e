"""A page of the grid in a large store against one a tenth as large, and readers beside a writer.

The large store has 1,000 repros on 200 builds, and the small one 100 repros on the same builds.
"""

import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import requests
from sqlalchemy import insert

from benchmarks._harness import TORCHBISECT
from runners.builds.build import Build, File, Kind
from runners.builds.target import Target
from runners.environments.environment import Environment, Pin
from runners.failures.failure import Failure, Frame, Raised
from runners.repro import Repro, repro_from_files
from runners.result import Conditions, Outcome, Result
from runners.settings import load_settings
from service.store.database import transaction
from service.store.repros import repro_id
from service.store.rows import result_rows
from service.store.store import Store
from service.store.tables import LogRow, ResultRow

BUILDS, READERS, ROUNDS, SECONDS = 200, 20, 15, 30
FRAMES = tuple(Frame("torch/_dynamo/convert_frame.py", n, "compile", "f(x)") for n in range(30))
FAILURE = Failure("exception", (Raised("RuntimeError", "shapes do not match", FRAMES),))


def environment(number: int) -> Environment:
    version = f"2.10.0.dev{20260000 + number}"
    wheel = File(f"torch-{version}-py3-none-any.whl", f"file:///{version}", version)
    others = (
        Pin(f"lib{n}", File(f"lib{n}-1-py3-none-any.whl", "file:///", "1")) for n in range(25)
    )
    build = Build("torch", version, "cpu", wheel, kind=Kind.NIGHTLY)
    return Environment(build, Target("3.11.7"), (Pin("torch", wheel), *others))


def result(repro: Repro, on: Environment, *, fails: bool) -> Result:
    conditions = Conditions(repro.revision, on.build, "3.11", "venv", "cpu", 300, on)
    outcome, failure = (Outcome.FAIL, FAILURE) if fails else (Outcome.PASS, None)
    return Result(conditions, outcome, failure, log="a line\n" * 50, seconds=1)


def fill(store: Store, repros: int) -> None:
    """One repro in five fails from some build on."""
    environments = list(map(environment, range(BUILDS)))
    for number in range(repros):
        repro = repro_from_files(f"repro_{number:04}", f"print({number})".encode(), {})
        store.repros.keep(repro)
        first_bad = BUILDS if number % 5 else number * 37 % BUILDS
        results = [result(repro, on, fails=n >= first_bad) for n, on in enumerate(environments)]
        for each in results if number == 0 else ():
            store.add_result(repro.name, each)
        key = repro_id(store.project, repro.name)
        rows = [result_rows(key, each)[-2:] for each in results if number]
        with transaction(store.engine) as connection:
            for table, made in zip((ResultRow, LogRow), zip(*rows, strict=True), strict=False):
                connection.execute(insert(table), [row.model_dump() for row in made])


@contextmanager
def service(repros: int) -> Iterator[tuple[str, Store]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as home,
        Store(
            load_settings().model_copy(update={"home": Path(home), "database_url": None})
        ) as store,
    ):
        fill(store, repros)
        settings = {"HOME": home, "WATCH": "off", "DATABASE_URL": "", "PRIVATE": "off"}
        variables = os.environ | {f"TORCHBISECT_{name}": value for name, value in settings.items()}
        with subprocess.Popen(
            [*TORCHBISECT, "serve", "--port", str(port)], env=variables
        ) as server:
            try:
                while server.poll() is None:
                    with suppress(requests.ConnectionError):
                        requests.get(f"http://127.0.0.1:{port}/healthz", timeout=60)
                        break
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}/api/v1/grid", store
            finally:
                server.terminate()


def page_seconds(url: str) -> float:
    started = time.perf_counter()
    assert requests.get(url, timeout=60).json()["cells"]
    return time.perf_counter() - started


def read_beside_a_writer(url: str, store: Store) -> None:
    """The writer stores results as a worker does, from another process and with no pause."""
    deadline, repro = time.monotonic() + SECONDS, repro_from_files("repro_0000", b"print(0)", {})

    def read(number: int) -> Counter[int]:
        statuses: Counter[int] = Counter()
        while time.monotonic() < deadline:
            page = f"{url}?limit=10&after=repro_{number * 40:04}"
            statuses[requests.get(page, timeout=120).status_code] += 1
        return statuses

    with ThreadPoolExecutor(READERS) as pool:
        reads, writes, oldest = pool.map(read, range(READERS)), 0, environment(0)
        while time.monotonic() < deadline:  # a locked database would raise here, or answer 503
            writes += store.add_result(repro.name, result(repro, oldest, fails=False))
        statuses = dict(sum(reads, Counter()))
    print(f"{READERS} readers, {SECONDS} s: answers by status {statuses}, beside {writes} writes")


def main() -> None:
    with service(100) as (small, _), service(1000) as (large, store):
        for query in ("", "?after=repro_0040&build_offset=100", "?outcome=fail&limit=10"):
            rounds = [[page_seconds(url + query) for url in (small, large)] for _ in range(ROUNDS)]
            tenth, whole = map(median, zip(*rounds, strict=True))
            print(f"grid{query:36} a tenth {tenth:.3f} s, all {whole:.3f} s: {whole / tenth:.2f} x")
        read_beside_a_writer(large, store)


if __name__ == "__main__":
    main()
