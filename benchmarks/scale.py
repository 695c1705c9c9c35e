"""`show` and each page of the dashboard, with 2 million results against 200,000.

The small store has 1,000 repros on 200 builds. The large ones have ten times the repros, ten times
the builds, or ten runs in each cell. A folder as the argument keeps the stores, about 6 GB, for
the next call.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import requests

from benchmarks._harness import TORCHBISECT
from benchmarks._service import TOKEN, open_store, serving, variables_for
from benchmarks._store import environment, fill, result
from torchbisect.runners.repro.repro import repro_from_files

SMALL = 1000, 200, 1
LARGE = {"repros": (10_000, 200, 1), "builds": (1000, 2000, 1), "runs": (1000, 200, 10)}
REPRO, ROUNDS, COMMAND_ROUNDS = "repro_0005", 9, 3
Timer = Callable[[], float]


def filled(folder: Path, shape: tuple[int, int, int]) -> Path:
    home = folder / "-".join(map(str, shape))
    if not (home / "filled").exists():
        with open_store(home) as store:
            fill(store, *shape)
        (home / "filled").touch()
    return home


def command_seconds(home: Path, *words: str) -> float:
    started = time.perf_counter()
    subprocess.run([*TORCHBISECT, *words], env=variables_for(home), capture_output=True, check=True)
    return time.perf_counter() - started


@contextmanager
def timers(home: Path) -> Iterator[dict[str, Timer]]:
    """Each page is timed on an idle store, and after a new result, which empties its caches."""
    with serving(home) as url, open_store(home) as store, requests.Session() as session:
        session.headers["Authorization"] = f"Bearer {TOKEN}"
        written = repro_from_files("repro_0999", b"print(999)", {})

        def page_seconds(path: str, *, after_a_write: bool) -> float:
            if after_a_write:
                store.add_result(written.name, result(written, environment(0), fails=False))
            started = time.perf_counter()
            session.get(url + path, timeout=600).raise_for_status()
            return time.perf_counter() - started

        def finished(kind: str, **body: Any) -> str:
            """A job that is cancelled at once has a page, and installs nothing."""
            key = session.post(f"{url}/api/v1/{kind}", json=body, timeout=600).json()["id"]
            session.post(f"{url}/api/v1/{kind}/{key}/cancel", timeout=600)
            return f"/{kind}/{key}"

        one, other = (each.id for each in store.results_of(REPRO, 0, 2))
        paths = ["/", "/?changes_only=on", "/?outcome=fail", "/?q=repro_00", "/repros", "/jobs"]
        paths += [f"/repros/{REPRO}", f"/repros/{REPRO}/badge.svg", "/stamp", "/metrics"]
        paths += [f"/new/{form}" for form in ("repro", "matrix", "bisection", "triage")]
        pages = {path: path for path in paths} | {
            "/results/ID": f"/results/{one}",
            "/results/ID/compare/ID": f"/results/{one}/compare/{other}",
            "/matrix-runs/ID": finished("matrix-runs", repros=[REPRO], torch="2.8"),
        }
        for kind in ("bisections", "shrinks", "workarounds", "triages"):
            pages[f"/{kind}/ID"] = finished(kind, repro=REPRO, good="2.7", bad="2.8")
        found: dict[str, Timer] = {
            "show": partial(command_seconds, home, "show"),
            "show REPRO": partial(command_seconds, home, "show", REPRO),
        }
        for after_a_write, suffix in ((False, ""), (True, " after a write")):
            for name, path in pages.items():
                found[name + suffix] = partial(page_seconds, path, after_a_write=after_a_write)
        yield found


def compare(folder: Path) -> None:
    small_home = filled(folder, SMALL)
    for name, home in {name: filled(folder, shape) for name, shape in LARGE.items()}.items():
        print(f"ten times the {name}")
        with timers(small_home) as small, timers(home) as large:
            for what in small:
                count = COMMAND_ROUNDS if what.startswith("show") else ROUNDS
                rounds = [(small[what](), large[what]()) for _ in range(count)]
                few, many = map(median, zip(*rounds, strict=True))
                print(f"  {what:44} {few:7.3f} s {many:7.3f} s {many / few:5.2f} x", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(sys.argv[1] if sys.argv[1:] else folder))


if __name__ == "__main__":
    main()
