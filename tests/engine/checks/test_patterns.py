"""A user's regular expression cannot freeze a command or the service."""

import subprocess

import pytest
import requests

from tests.support.commands import cli
from tests.support.forked import ForkedCommand

# Python's own engine takes years on the first, and every backtracking one on the second.
SLOW = [r"(\w+ ?)+metadata\.", r"^(?:\w|\w\w|\W)*(\d)\1metadata"]
WORDS = "we guessed the subclass wrongly and so it raises an error about metadata 1 and no more"
FAILS = f"import torch\nprint({WORDS!r})\nassert torch.release < (2, 8), {WORDS!r}"


def run(tmp_path, *arguments):
    with ForkedCommand(*arguments, log=tmp_path / "log") as running:
        try:
            running.wait(40)
        except subprocess.TimeoutExpired:
            running.kill()
    return running.returncode, (tmp_path / "log").read_text()


def test_a_slow_match_ends_the_job_and_the_service_goes_on_answering(index, serve, script):
    service = serve()
    service.add(script(FAILS))
    ends = {"repro": "repro", "good": "2.7", "bad": "2.8", "steady": True, "until": "release"}
    statuses = []
    try:
        for pattern in SLOW:
            job = service.begin("bisections", match=pattern, **ends)
            url, headers = f"{service.url}/api/v1/{job}/events", service.headers
            requests.get(url, headers=headers, timeout=20)
            statuses.append(service.get(job))
    except requests.RequestException:
        service.kill()
    assert [each["status"] for each in statuses] == ["done", "failed"]
    assert "takes over 1 s" in statuses[1]["summary"]


def test_a_slow_metric_is_refused(index, script, tmp_path):
    path = script(f"import torch\nprint({WORDS!r})")
    status, said = run(tmp_path, "matrix", path, "--torch=2.7,2.8", "--metric", SLOW[1])
    assert status == 2
    assert "takes over 1 s" in said


def test_a_slow_known_bad_lists_nothing_and_says_why(index, script, tmp_path):
    path = script(FAILS, options=f"known-bad = [{{ match = '{SLOW[1]}' }}]")
    status, said = run(tmp_path, "matrix", path, "--torch=2.8,2.9")
    assert status == 1
    assert "known-bad: the regular expression" in said
    assert run(tmp_path, "show")[0] == 0


@pytest.mark.parametrize("pattern", ["a{999999999}", "((a{999}){999}){999}"])
def test_a_pattern_that_would_fill_the_memory_is_refused(script, pattern):
    assert "repeats a part" in cli("bisect", script(), "--match", pattern, status=2).stderr
