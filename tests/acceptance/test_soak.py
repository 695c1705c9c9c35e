"""The watch through 300 days of nightlies, with outages, kills and a small disk budget.

A day ends when the service has nothing left to do. The watch checks every second, so the pauses
between its attempts are seconds too.
"""

import os
import random
import statistics
import time
from datetime import date, timedelta

import psutil
import pytest

from tests.support.commands import cli_json, wait_until
from tests.support.kills import kill, leftovers
from tests.support.server import FAULTS
from tests.support.wheels import torch_wheel

pytestmark = pytest.mark.acceptance
DAYS = int(os.environ.get("SOAK_DAYS", "300"))
BUDGET = 2_000_000  # room for about five tiny environments
# A regression begins on each of these days, and is fixed nine days later.
REGRESSIONS = range(5, DAYS - 12, 25)
OUTAGES = sorted({*REGRESSIONS[::2], *range(17, DAYS - 5, 40)})  # each lasts for two nightlies
UNDISTURBED = range(DAYS * 2 // 5, DAYS * 9 // 10)  # with no kill, so that a leak would add up


def version_of(day):
    return f"2.10.0.dev{date(2026, 1, 1) + timedelta(day):%Y%m%d}"


def nightly(day):
    bodies = {"first": "return 1", "second": "return 1"}
    for number, start in enumerate(REGRESSIONS):
        if start <= day < start + 9:
            bodies[[*bodies][number % 2]] = f"raise ValueError('bug {number}')"
    source = "".join(f"def {name}():\n    {body}\n\n\n" for name, body in bodies.items())
    return torch_wheel(f"{version_of(day)}+cpu", files={"torch/ops.py": source})


def test_each_regression_is_reported_once_and_nothing_grows(  # noqa: C901
    index, pytorch, serve, hook, script, tmp_path, monkeypatch
):
    (url, posts), dice = hook, random.Random(0)
    home, cache, temporary = (tmp_path / name for name in ("soak-home", "soak-cache", "tmp"))
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("TORCHBISECT_HOME", str(home))
    monkeypatch.setenv("TORCHBISECT_CACHE", str(cache))
    pytorch.add("nightly/", "cpu", nightly(0))
    service = serve(watch="* * * * * *", webhook_url=url, cache_budget=BUDGET, index_timeout=2)
    for name in ("first", "second"):
        service.add(script(f"from torch import ops\nops.{name}()", name=name))
    wait_until(lambda: pytorch.requests.count(("GET", "/whl/nightly/cpu/torch/")) > 1)

    def has_run(day):
        cells = service.get("grid", version=version_of(day))["cells"]
        return [cell["outcome"] in ("pass", "fail") for cell in cells] == [True, True]

    def total(*starts):
        lines = service.get("/metrics").splitlines()
        named = (line for line in lines if line.startswith(starts))
        return sum(float(line.split()[-1]) for line in named)

    def is_idle():
        active = [
            f'torchbisect_jobs{{kind="{kind}",status="{status}"}}'
            for kind in ("matrix", "bisection")
            for status in ("queued", "running")
        ]
        return not total("torchbisect_overdue_jobs", *active)

    places = [[pytorch, pytorch.second_host], [index], [pytorch, pytorch.second_host, index]]
    faults = [*FAULTS, "cut off", "hang up", "nothing"]
    levels, kills = {}, 0
    for day in range(1, DAYS + 1):
        if day in OUTAGES:
            number = OUTAGES.index(day)
            for server in places[number % 3]:
                server.outages = {"/" if number % 3 else ".whl": faults[number % len(faults)]}
        pytorch.add("nightly/", "cpu", nightly(day))
        is_eventful = day in REGRESSIONS or day - 9 in REGRESSIONS or day % 13 == 0
        if is_eventful and day not in UNDISTURBED:
            time.sleep(dice.uniform(0.5, 5))
            kills += kill(service.process, with_children=dice.random() < 0.5)
            service.start()
        if day in OUTAGES or day - 1 in OUTAGES:
            time.sleep(6)
        if day in OUTAGES:
            continue
        index.outages = pytorch.outages = pytorch.second_host.outages = {}
        wait_until(lambda day=day: has_run(day) and is_idle(), 300)
        process = psutil.Process(service.process.pid)
        levels[day] = process.memory_info().rss, process.num_fds(), process.num_threads()
        levels[day] += (cli_json("cache", "list")["bytes"],)

    wait_until(lambda: len({post["key"] for post in posts}) >= 2 * len(REGRESSIONS))
    reported = [
        (change["direction"], change["before"]["version"], change["after"]["version"])
        for post in {post["key"]: post for post in posts}.values()
        for change in post["bisection"]["changes"]
        if change["lines"]
    ]
    planted = [("regression", day) for day in REGRESSIONS] + [("fix", d + 9) for d in REGRESSIONS]
    assert sorted(reported) == sorted((k, version_of(d - 1), version_of(d)) for k, d in planted)
    assert len(service.get("bisections", limit=200)["items"]) == len(planted)
    assert all(map(has_run, range(1, DAYS + 1)))
    assert service.stop() == 0
    assert leftovers(temporary, cache, home) == []

    steady = [levels[day] for day in UNDISTURBED if day in levels]
    fifth = len(steady) // 5
    early, late = (
        [statistics.median(values) for values in zip(*part, strict=True)]
        for part in (steady[fifth : 2 * fifth], steady[-fifth:])
    )
    largest = max(level[3] for level in levels.values())
    print(  # noqa: T201
        f"{len(OUTAGES)} outages, {kills} kills, {len(planted)} changes, {len(posts)} posts; "
        f"memory, files, threads and cache: {early} to {late}; largest cache {largest}; "
        f"MB of memory every ten days: {[level[0] // 10**6 for level in steady[::10]]}"
    )
    assert late[0] < 1.05 * early[0]
    assert late[1] <= early[1] + 4
    assert late[2] <= early[2] + 4
    assert largest < 1.2 * BUDGET
