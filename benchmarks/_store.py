"""A store full of made-up results, for pages to be measured on."""

from datetime import date, timedelta

from sqlalchemy import insert

from runners.builds.build import Build, File, Kind
from runners.builds.target import Target
from runners.environments.environment import Environment, Pin
from runners.failures.failure import Failure, Frame, Raised
from runners.repro.repro import Repro, repro_from_files
from runners.results.result import Conditions, Outcome, Result
from service.store.database import transaction
from service.store.repros import repro_id
from service.store.rows import result_rows
from service.store.store import Store
from service.store.tables import LogRow, ResultRow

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


def fill(store: Store, repros: int, builds: int) -> None:
    """One repro in five fails from some build on."""
    environments = list(map(environment, range(builds)))
    for number in range(repros):
        repro = repro_from_files(f"repro_{number:04}", f"print({number})".encode(), {})
        store.repros.keep(repro)
        first_bad = builds if number % 5 else number * 37 % builds
        results = [result(repro, on, fails=n >= first_bad) for n, on in enumerate(environments)]
        for each in results if number == 0 else ():
            store.add_result(repro.name, each)
        key = repro_id(store.project, repro.name)
        rows = [result_rows(key, each)[-2:] for each in results if number]
        with transaction(store.engine) as connection:
            for table, made in zip((ResultRow, LogRow), zip(*rows, strict=True), strict=False):
                connection.execute(insert(table), [row.model_dump() for row in made])
