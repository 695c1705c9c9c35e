"""A store full of made-up results, for pages to be measured on."""

from collections import Counter
from datetime import date, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import insert

from torchbisect.engine.store.counts import count_results
from torchbisect.engine.store.database import transaction
from torchbisect.engine.store.repros import repro_id
from torchbisect.engine.store.rows import log_values, result_values
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import LogRow, ResultRow
from torchbisect.runners.builds.build import Build, File, Kind
from torchbisect.runners.builds.target import Target
from torchbisect.runners.environments.environment import Environment, Pin
from torchbisect.runners.failures.failure import Failure, Frame, Raised
from torchbisect.runners.repro.repro import Repro, repro_from_files
from torchbisect.runners.results.result import Conditions, Outcome, Result

FRAMES = tuple(Frame("torch/_dynamo/convert_frame.py", n, "compile", "f(x)") for n in range(30))
FAILURE = Failure("exception", (Raised("RuntimeError", "shapes do not match", FRAMES),))


def environment(number: int) -> Environment:
    version = f"2.10.0.dev{date(2026, 1, 1) + timedelta(days=number):%Y%m%d}"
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


def fill(store: Store, repros: int, builds: int, repeats: int = 1) -> None:
    """One repro in five fails from some build on. Each cell is run `repeats` times."""
    environments, first = list(map(environment, range(builds))), _repro(0)
    store.repros.keep(first)
    for on in environments:  # this also stores the builds and the environments
        store.add_result(first.name, result(first, on, fails=True))
    rows = {
        (n, fails): _rows(result(first, on, fails=fails))
        for n, on in enumerate(environments)
        for fails in (False, True)
    }
    # Filling a large store is much faster with a large page cache, and with no wait for the disk.
    for pragma in ("cache_size = -2000000", "synchronous = OFF", "wal_autocheckpoint = 200000"):
        with store.engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA {pragma}")
    for number in range(1, repros):
        store.repros.keep(repro := _repro(number))
        own = {"repro_id": repro_id(store.project, repro.name), "revision_id": repro.revision}
        # Counted from the newest build, so that stores of any size have alike first pages.
        first_bad = builds if number % 5 else builds - 1 - number * 37 % min(builds, 200)
        made = [(uuid4(), *rows[n, n >= first_bad]) for n in range(builds) for _ in range(repeats)]
        with transaction(store.engine) as connection:
            results = [
                row | own | {"id": key, "finished": row["finished"] + timedelta(microseconds=n)}
                for n, (key, row, _) in enumerate(made)
            ]
            connection.execute(insert(ResultRow), results)
            connection.execute(insert(LogRow), [log | {"result_id": key} for key, _, log in made])
            count_results(
                connection, store.project, Counter(str(row["outcome"]) for row in results)
            )


def _repro(number: int) -> Repro:
    return repro_from_files(f"repro_{number:04}", f"print({number})".encode(), {})


def _rows(made: Result) -> tuple[dict[str, Any], dict[str, Any]]:
    return result_values("", made), log_values(made)
