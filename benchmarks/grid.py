"""A page of the grid in a large store against one a tenth as large, and readers beside a writer.

The large store has 1,000 repros on 200 builds, and the small one 100 repros on the same builds.
"""

import html
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import requests

from benchmarks._service import open_store, serving
from benchmarks._store import environment, fill, result
from torchbisect.engine.store.store import Store
from torchbisect.runners.repro.repro import repro_from_files

BUILDS, READERS, ROUNDS, SECONDS = 200, 20, 15, 30


@contextmanager
def service(repros: int) -> Iterator[tuple[str, Store]]:
    with tempfile.TemporaryDirectory() as home, open_store(Path(home)) as store:
        fill(store, repros, BUILDS)
        with serving(Path(home)) as url:
            yield f"{url}/api/v1/grid", store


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


def walk_the_dashboard(url: str) -> None:
    """Follow its links to more repros and to older builds."""
    waiting, sizes, cells = ["/"], dict[str, int](), set[str]()
    started = time.perf_counter()
    while waiting:
        if (path := waiting.pop()) not in sizes:
            page = requests.get(url + path, timeout=60)
            sizes[path] = len(page.content)
            cells.update(re.findall(r'href="/results/(.*?)" title', page.text))
            links = re.findall(r'href="([^"]*)">(?:← Older builds|More repros)', page.text)
            waiting += map(html.unescape, links)
    seconds = (time.perf_counter() - started) / len(sizes)
    first, largest = sizes["/"] // 1000, max(sizes.values()) // 1000
    print(f"dashboard: first page {first} KB, largest {largest} KB")
    print(f"dashboard: {len(cells)} cells on {len(sizes)} pages, {seconds:.2f} s for each")


def main() -> None:
    with service(100) as (small, _), service(1000) as (large, store):
        for query in ("", "?after=repro_0040&build_offset=100", "?outcome=fail&limit=10"):
            rounds = [[page_seconds(url + query) for url in (small, large)] for _ in range(ROUNDS)]
            tenth, whole = map(median, zip(*rounds, strict=True))
            print(f"grid{query:36} a tenth {tenth:.3f} s, all {whole:.3f} s: {whole / tenth:.2f} x")
        walk_the_dashboard(large.removesuffix("/api/v1/grid"))
        read_beside_a_writer(large, store)


if __name__ == "__main__":
    main()
