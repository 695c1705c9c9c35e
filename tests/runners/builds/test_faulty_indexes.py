"""An index that misbehaves is named as the cause, and leaves no trace once it is well again."""

import time

import pytest

from tests.support.commands import cli, cli_json, only
from tests.support.server import Index
from tests.support.wheels import torch_wheel, wheel
from torchbisect import bisect, matrix
from torchbisect.runners.builds import backoff
from torchbisect.runners.common import progress

CAUSES = {
    "429": "answers 429",
    "429 for an hour": "asks for a pause of 3600 s",
    "403": "answers 403",
    "403 of S3": "answers 403",
    "500": "answers 500",
    "maintenance": 'a web page that says "Down for maintenance',
    "cut off": "cut off",
    "hang up": "does not answer",
    "nothing": "does not answer",
    "stall": "does not answer",
}
SILENT = {"nothing", "stall"}  # each request waits for its timeout
BREAKS_IN_2_8 = "import torch\nassert not torch.__version__.startswith('2.8')"
pytestmark = pytest.mark.own_cache


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(backoff, "PAUSES", (0,))
    monkeypatch.setenv("TORCHBISECT_INDEX_TIMEOUT", "1")


def commands(path):
    search = ["--good", "2.7", "--bad", "2.8", "--until", "release"]
    return [["builds"], ["matrix", path, "--torch", "2.7"], ["bisect", path, *search]]


def require_clean_results(path):
    builds, grid, answer = (cli_json(*command) for command in commands(path))
    assert all(build["commit"] for build in builds["builds"])
    assert [cell["outcome"] for cell in grid["cells"]] == ["pass"]
    assert answer["pin"] == "torch<2.8.0"
    assert answer["outages"] == []


def said_by(command, status):
    done = cli(*command, status=status)
    return " ".join((done.stdout + done.stderr).split())


def test_each_command_names_each_fault_and_then_gives_the_clean_result(
    index, script, impatient, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", index.simple.replace("//", "//me:hunter2@"))
    path = script(BREAKS_IN_2_8)
    for fault, cause in CAUSES.items():
        index.outages = {"/": fault}
        for command in [["builds"]] if fault in SILENT else commands(path):
            said = said_by(command, 2)
            assert f"{index.simple}/torch/" in said
            assert cause in said
            assert "hunter2" not in said
    index.outages = {}
    require_clean_results(path)


def test_a_fault_of_the_file_host_is_named_and_then_gives_the_clean_result(
    index, script, impatient
):
    path = script(BREAKS_IN_2_8)
    builds, *runs = commands(path)
    for fault in CAUSES.keys() - SILENT:
        index.outages = {"/files/": fault}
        assert CAUSES[fault] in said_by(builds, 2)
    index.outages = {"/files/": "500"}
    for command in runs:
        assert CAUSES["500"] in said_by(command, 3)
    index.outages = {}
    require_clean_results(path)


def test_a_fault_that_only_a_dependency_meets_is_named(index, script, impatient):
    index.add(wheel("lib", "1.0"))
    command = ["matrix", script(header='dependencies = ["lib"]'), "--torch", "2.8"]
    for place, fault, status in [
        ("/simple/lib/", "429", 2),
        ("/simple/lib/", "cut off", 2),
        ("/simple/lib/", "403 of S3", 3),
        ("/files/lib", "403", 3),
        ("/files/lib", "cut off", 3),
    ]:
        index.outages = {place: fault}
        assert CAUSES[fault] in said_by(command, status)
    index.outages = {}
    assert "1 pass" in said_by(command, 0)


def test_the_pauses_for_a_lasting_fault_end_within_the_limit(index, monkeypatch):
    pauses = []
    monkeypatch.setattr(progress.Progress, "sleep", lambda _, seconds: pauses.append(seconds))
    index.outages = {"/": "500"}
    assert "answers 500" in said_by(["builds"], 2)
    assert pauses == list(backoff.PAUSES)
    assert sum(pauses) < backoff.RETRY_SECONDS


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("/simple/helper/", "403"),
        ("/simple/helper/", "403 of S3"),
        ("/simple/helper/", "maintenance"),
        ("/simple/helper/", "500"),
        ("/simple/numpy/", "maintenance"),
        ("/files/helper", "maintenance"),
    ],
)
def test_a_resolution_that_met_a_fault_is_not_kept(index, script, impatient, place, fault):
    """uv by itself would take lib 1.0, or leave NumPy out, and report success."""
    for file in (wheel("lib", "1.0"), wheel("lib", "2.0", requires=["helper"])):
        index.add(file)
    index.add(wheel("helper", "1.0"))
    index.add(wheel("numpy", "2.0"))
    path, index.outages = script(header='dependencies = ["lib"]'), {place: fault}
    is_ambiguous = fault == "403 of S3"  # S3 says the same of a package that it lacks
    assert CAUSES[fault] in said_by(["matrix", path, "--torch", "2.8"], 0 if is_ambiguous else 3)
    index.outages = {}
    packages = only(matrix(path, torch="2.8")).conditions.environment.packages
    assert packages["lib"] == "2.0"
    assert packages["numpy"] == "2.0"


@pytest.mark.parametrize("statuses", [[403], [403, None, 403]])
def test_a_fault_that_only_uv_meets_is_not_kept_either(index, script, statuses):
    for file in (wheel("lib", "1.0"), wheel("lib", "2.0", requires=["helper"])):
        index.add(file)
    index.add(wheel("helper", "1.0"))
    index.statuses["/simple/helper/"] = statuses
    path = script(header='dependencies = ["lib"]')
    _, result = (only(matrix(path, torch="2.8")) for _ in range(2))
    assert result.conditions.environment.packages["lib"] == "2.0"


@pytest.mark.parametrize(
    "page",
    [b"", b'<img src="down.png">', b'<meta http-equiv="refresh">', b"<p>See the links for help"],
)
def test_a_page_without_files_must_look_like_a_list(index, page):
    index.pages["/simple/torch/"] = page
    assert "and not with a list of files" in said_by(["builds"], 2)


def test_a_faulty_index_among_several_is_not_passed_over(index, script, impatient, monkeypatch):
    extra = Index()
    try:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.simple)
        index.add(wheel("lib", "1.0", requires=["helper"]))
        index.add(wheel("helper", "1.0"))
        extra.add(wheel("helper", "2.0"))
        path, extra.outages = script(header='dependencies = ["lib"]'), {"/helper/": "maintenance"}
        assert extra.simple in only(matrix(path, torch="2.8")).reason
        extra.outages = {}
        assert only(matrix(path, torch="2.8")).conditions.environment.packages["helper"] == "2.0"
    finally:
        extra.stop()


@pytest.mark.parametrize("fault", ["429 for an hour", "403", "maintenance", "stall"])
def test_a_download_that_fails_is_an_error_and_names_its_host(index, script, impatient, fault):
    path = script()
    matrix(path, torch="2.8")
    cli("cache", "prune", "--all")
    index.outages = {"/files/": fault}
    result = only(matrix(path, torch="2.8", fresh=True))
    assert result.outcome == "error"
    assert result.reason.partition("/files/")[0] == index.url
    assert CAUSES[fault] in result.reason
    index.outages = {}
    assert only(matrix(path, torch="2.8", fresh=True)).outcome == "pass"


def test_a_short_retry_after_is_waited_for(index, monkeypatch):
    pauses = []
    monkeypatch.setattr(progress.Progress, "sleep", lambda _, seconds: pauses.append(seconds))
    index.statuses["/simple/torch/"], index.headers = [429], {"Retry-After": "7"}
    assert "asks for a pause of 7 s. Trying again" in said_by(["builds", "--torch", "2.8"], 0)
    assert pauses == [7]


def test_a_long_retry_after_ends_the_command_after_one_request(index):
    later = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 600))
    index.statuses["/simple/torch/"], index.headers = [503], {"Retry-After": later}
    assert "answers 503" in said_by(["builds"], 2)
    assert len(index.requests) == 1


def test_a_silent_index_is_named_while_the_command_waits(index, impatient, monkeypatch):
    monkeypatch.setattr(progress, "SLOW_SECONDS", 0.1)
    index.outages = {"/": "nothing"}
    assert said_by(["builds"], 2).startswith(f"Waiting for {index.url.removeprefix('http://')}")


def test_a_maintenance_page_does_not_pass_for_an_unlisted_nightly(pytorch, script, impatient):
    pytorch.add("nightly/", "cpu", torch_wheel("2.12.0.dev20260310+cpu"))
    pytorch.outages = pytorch.second_host.outages = {".whl": "maintenance"}
    command = ["matrix", script(), "--torch", "nightly-2026-03-05"]
    assert "Down for maintenance" in said_by(command, 2)
    pytorch.outages = pytorch.second_host.outages = {}
    assert "there is no nightly-2026-03-05" in said_by(command, 2)


def test_a_listed_nightly_that_is_refused_is_an_error_and_no_skip(pytorch, script):
    path = pytorch.add("nightly/", "cpu", torch_wheel("2.12.0.dev20260310+cpu"))
    del pytorch.pages[path], pytorch.second_host.pages[path]
    assert only(matrix(script(), torch="nightly")).outcome == "error"


def test_a_bisection_records_the_outage_that_widened_it(index, script, impatient):
    index.outages = {"/files/torch-2.8.0": "500"}
    path = script("import torch\nassert torch.__version__ < '2.8'")
    wide = bisect(path, good="2.7", bad="2.9", until="release")
    assert wide.changes[0].after.version == "2.9.0"
    assert "answers 500" in wide.outages[0]
