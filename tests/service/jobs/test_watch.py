"""New builds lead to cells, bisections and posts, with no call."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.commands import wait_until
from tests.support.wheels import torch_wheel
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.store.store import Store
from torchbisect.engine.store.tables import JobRow
from torchbisect.runners.common.settings import load_settings
from torchbisect.service.jobs import watch
from torchbisect.service.jobs.overdue import next_attempt
from torchbisect.service.jobs.services import make_services

EACH_SECOND = "* * * * * *"


def skip_the_repeats():
    """Make the watch's bisections steady, since their repeats would be most of a test's runs."""
    about = Request.about
    Request.about = lambda change: about(change).model_copy(update={"steady": True})


@pytest.fixture
def watching(serve, hook):
    """Starts a service that checks for new builds each second, and posts to `hook`."""
    return lambda: serve(watch=EACH_SECOND, webhook_url=hook[0], prepare=skip_the_repeats)


@pytest.fixture
def posts(hook):
    return hook[1]


@pytest.fixture
def nightly(pytorch):
    def publish(day, body):
        files = {"torch/ops.py": f"def op():\n    {body}\n"}
        pytorch.add("nightly/", "cpu", torch_wheel(f"2.10.0.dev202603{day}+cpu", files=files))

    return publish


@pytest.mark.own_cache
def test_a_new_nightly_gives_a_failing_cell_one_bisection_and_one_post(
    nightly, pytorch, watching, posts, script
):
    for day in (10, 11):
        nightly(day, "return 1")
    service = watching()
    service.add(script("from torch.ops import op; op()"))

    def await_looks(count):
        page = ("GET", "/whl/nightly/cpu/torch/")
        before = pytorch.requests.count(page)
        wait_until(lambda: pytorch.requests.count(page) >= before + count)

    await_looks(2)
    assert service.get("matrix-runs")["items"] == [], "what was there at the start is no news"
    nightly(12, "raise ValueError('<!channel> & co')")
    wait_until(lambda: posts, 180)
    cells = [
        (cell["version"][-2:], cell["outcome"])
        for cell in service.get("grid", channel="nightly")["cells"]
    ]
    assert cells == [("11", "pass"), ("12", "fail")]
    assert "ValueError: &lt;!channel&gt; &amp; co" in posts[0]["text"]
    assert "Cause: torch/ops.py:2" in posts[0]["text"]
    assert posts[0]["bisection"]["changes"][0]["after"]["version"] == "2.10.0.dev20260312"

    # While it is down the bug goes on, a wheel is broken, and then comes the fix.
    service.stop()
    nightly(13, "raise ValueError('<!channel> & co')")
    pytorch.add(
        "nightly/", "cpu", torch_wheel("2.10.0.dev20260314+cpu", files={"torch/__init__.py": "1/0"})
    )
    nightly(15, "return 1")
    service.settings["watch"] = "0 0 1 1 *"
    service.start()
    wait_until(lambda: len(posts) > 1, 180)
    (change,) = posts[1]["bisection"]["changes"]
    assert change["direction"] == "fix"
    assert change["before"]["version"][-2:] == "13"
    service.stop()
    service.settings["watch"] = EACH_SECOND
    service.start()
    await_looks(2)
    assert [len(service.get(kind)["items"]) for kind in ("matrix-runs", "bisections")] == [2, 2]
    assert len(posts) == 2
    assert "secret-path" not in service.log.read_text()


@pytest.mark.own_cache
def test_a_regression_is_bisected_though_its_first_run_was_an_error(
    nightly, pytorch, watching, posts, script, tmp_path
):
    trouble = tmp_path / "trouble"
    trouble.touch()
    nightly(11, "return 1")
    service = watching()
    service.add(script("from torch.ops import op; op()"))
    wait_until(lambda: pytorch.requests.count(("GET", "/whl/nightly/cpu/torch/")) > 2)
    version = "2.10.0.dev20260312+cpu"
    start = f"import os\nassert not os.path.exists({str(trouble)!r})\n__version__ = {version!r}"
    files = {"torch/ops.py": "def op():\n    1 / 0\n", "torch/__init__.py": start}
    pytorch.add("nightly/", "cpu", torch_wheel(version, files=files))
    wait_until(lambda: service.get("matrix-runs", status="done")["items"], 120)
    assert [cell["outcome"] for cell in service.get("grid")["cells"]] == ["pass", "error"]
    trouble.unlink()
    nightly(13, "1 / 0")
    wait_until(lambda: posts, 180)
    assert posts[0]["bisection"]["changes"][0]["after"]["version"] == "2.10.0.dev20260312"


@pytest.mark.own_cache
def test_a_build_that_could_not_be_fetched_is_overdue_until_it_has_run(
    nightly, pytorch, watching, posts, script
):
    nightly(11, "return 1")
    service = watching()
    service.add(script("from torch.ops import op; op()"))
    wait_until(lambda: pytorch.requests.count(("GET", "/whl/nightly/cpu/torch/")) > 1)
    pytorch.outages = pytorch.second_host.outages = {"dev20260312": "403"}
    nightly(12, "1 / 0")
    overdue = 'torchbisect_overdue_jobs{device="cpu",kind="matrix"}'
    wait_until(lambda: f"{overdue} 1.0" in service.get("/metrics"))
    assert "repro on torch 2.10.0.dev20260312 could not run" in service.get("/")
    pytorch.outages = pytorch.second_host.outages = {}
    wait_until(lambda: posts, 180)
    assert posts[0]["bisection"]["changes"][0]["after"]["version"] == "2.10.0.dev20260312"
    wait_until(lambda: f"{overdue} 0.0" in service.get("/metrics"))
    assert "Overdue" not in service.get("/jobs")
    pytorch.outages = {"/": "maintenance"}
    wait_until(lambda: "The check for new builds is overdue" in service.get("/"))
    assert "torchbisect_watch_failing_seconds 0.0\n" not in service.get("/metrics")


def test_no_second_check_starts_while_one_waits_for_the_index(monkeypatch):
    checks, index_answers = [], threading.Event()

    def check(services):
        checks.append(services)
        index_answers.wait(30)

    monkeypatch.setattr(watch, "_check", check)
    with Store(settings := load_settings()) as store, ThreadPoolExecutor() as pool:
        services = make_services(settings, store)
        first = pool.submit(watch.check_for_new_builds, services)
        wait_until(lambda: checks)
        watch.check_for_new_builds(services)
        assert len(checks) == 1
        assert not first.done()
        index_answers.set()
        first.result()
        watch.check_for_new_builds(services)
        assert len(checks) == 2


def test_the_pauses_grow_and_then_the_watch_gives_up():
    ended = datetime(2026, 3, 1, 12, 30, tzinfo=UTC)
    rows = [JobRow(status="done", attempt=number, updated=ended) for number in range(1, 9)]
    due = [next_attempt(row, "17 * * * *") for row in rows]
    hours = [each and (each - ended) / timedelta(hours=1) for each in due]
    assert hours == [0, 1, 3, 7, 15, 31, 48, None]


@pytest.mark.own_cache
def test_another_error_a_backport_and_a_fix_are_each_reported(empty_index, watching, posts, script):
    def release(version, body):
        empty_index.add(torch_wheel(version, files={"torch/ops.py": f"def op():\n    {body}\n"}))

    release("2.9.1", "return 1")
    service = watching()
    service.add(script("from torch.ops import op; op()"))
    wait_until(lambda: empty_index.requests.count(("GET", "/simple/torch/")) > 1)
    bodies = {"2.10.0": "1 / 0", "2.9.2": "1 / 0", "2.11.0": "{}['key']", "2.12.0": "return 1"}
    for number, (version, body) in enumerate(bodies.items()):
        release(version, body)
        wait_until(lambda number=number: len(posts) > number, 120)
    assert [post["bisection"]["changes"][0]["after"]["version"] for post in posts] == [*bodies]


@pytest.mark.own_cache
def test_a_bisection_that_meets_an_outage_is_reported_once_it_is_complete(
    pytorch, watching, posts, script
):
    service = watching()
    service.add(script("import torch\nassert torch.release < (2, 10)"))
    wait_until(lambda: pytorch.requests.count(("GET", "/whl/nightly/cpu/torch/")) > 1)
    pytorch.outages = {"/nightly/": "maintenance"}
    pytorch.add("", "cpu", torch_wheel("2.10.0+cpu"))
    overdue = 'torchbisect_overdue_jobs{device="cpu",kind="bisection"} 1.0'
    wait_until(lambda: overdue in service.get("/metrics"), 120)
    assert posts == []
    pytorch.outages = {}
    wait_until(lambda: posts, 120)
    assert [(p["bisection"]["status"], p["bisection"]["outages"]) for p in posts] == [("done", [])]
