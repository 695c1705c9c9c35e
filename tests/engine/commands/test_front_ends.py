"""The command line and the service call one function for each command, and so must agree."""

import os
import re
import shlex
from pathlib import Path

from tests.support.commands import cli, cli_json
from tests.support.service import TOKEN
from tests.support.wheels import torch_wheel

REPORT = """\
It works on torch 2.7.1, and fails on torch 2.8.0.

```python
from torch import ops
assert ops.scale([1, 2]) == [1, 2]
```

```python
from torch import ops
unused = 1
ops.scale([1])
```
"""
TESTS = """\
from torch import ops

def test_scale():
    ops.scale([1])

def test_other():
    ops.other([])
"""
# These name a run, a moment, or a file on the user's machine.
_OF_ONE_CALL = {"id", "result_id", "bisection_id", "parts", "started", "seconds", "conditions_hash"}
_OF_ONE_CALL |= {"command", "invocation", "path", "folder", "waiting", "notices"}
_OF_ONE_CALL |= {"warm", "runs", "failures", "confidence", "cached"}  # later calls reuse results


def comparable(value):
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items() if key not in _OF_ONE_CALL}
    return value


def test_each_command_gives_the_same_answer_to_both(two_releases, script, library, serve, tmp_path):
    two_releases(other="raise KeyError('size')")
    path = script("from torch import ops\nunused = 1\nops.scale([1])")
    project = library({"tests/test_ops.py": TESTS})
    projects = f'{{"mylib": {{"source": "{project}"}}}}'
    service = serve(home=tmp_path / "server", projects=projects)
    service.add_as_operator(path)
    ends = {"good": "2.7", "bad": "2.8", "steady": True}
    flags = "--good", "2.7", "--bad", "2.8", "--steady"
    Path("report.md").write_text(REPORT)
    requests = [
        ("matrix-runs", {"repros": ["repro"], "torch": "2.7,2.8"}),
        ("matrix-runs", {"repros": ["mylib"], "torch": "2.7,2.8"}),
        ("bisections", {"repro": "repro", **ends}),
        ("bisections", {"repro": "mylib", "until": "release", **ends}),
        ("shrinks", {"repro": "repro", **ends}),
        ("workarounds", {"repro": "repro", **ends}),
        ("triages", {"repro": "report", "report": REPORT, "block": "2", "steady": True}),
    ]
    jobs = [service.begin(kind, **body) for kind, body in requests]
    commands = [
        ["matrix", path, "--torch", "2.7,2.8"],
        ["matrix", "--project", project, "--torch", "2.7,2.8"],
        ["bisect", path, *flags],
        ["bisect", "--project", project, "--until", "release", *flags],
        ["shrink", path, *flags],
        ["workaround", path, *flags],
        ["triage", "report.md", "--block", "2", "--steady"],
    ]
    local = [cli_json(*command, status=None) for command in commands]
    remote = [service.outcome(job) for job in jobs]
    assert len(local[1]["findings"]) == len(local[3]["changes"]) == 2
    assert local[2]["summary"] == cli("show", local[2]["id"]).stdout.splitlines()[0]
    assert local[5]["workarounds"] != []
    assert remote[6]["notes"] == ["changed: Took the code from line 9 to line 11."]
    local[6]["repro"] = "report"  # the command line has the path of the file that it wrote
    for answer in (local[6], remote[6]["answer"]):
        text = re.sub(r"origin = .*|/\S+\.py", "", str(comparable(answer)).replace("\\n", "\n"))
        answer.clear()
        answer["lines"] = text.split("\n")
    for ours, job in zip(local, remote, strict=True):
        theirs = comparable(job.get("answer", job))
        assert comparable(ours) == {key: theirs[key] for key in comparable(ours)}


def test_a_job_goes_on_from_a_bisection_with_all_its_options(empty_index, script, serve):
    for version, cost in {"2.7.1": 1, "2.8.0": 3}.items():
        empty_index.add(torch_wheel(version, files={"torch/ops.py": f"COST = {cost}\n"}))
    path = script("from torch.ops import COST\nprint('took', COST)")
    flags = "--good", "2.7", "--bad", "2.8", "--until", "release", "--metric", r"took (\d+)"
    bisection = cli_json("bisect", path, *flags)
    with_variable = cli_json("bisect", path, *flags, "--env", "A=b")
    service = serve()
    job = service.outcome(service.begin("workarounds", bisection=bisection["id"]))
    assert job["answer"]["pin"] == "torch<2.8.0"
    refused = service.refusal("POST", "shrinks", {"bisection": with_variable["id"]}, status=409)
    assert "needs --env" in refused[1]


def test_what_a_remote_bisection_prints_works_as_printed(
    two_releases, script, serve, tmp_path, monkeypatch
):
    two_releases()
    monkeypatch.setenv("TORCHBISECT_TOKEN", TOKEN)
    service = serve(home=tmp_path / "server")
    script("from torch import ops\nunused = 1\nops.scale([1])")
    flags = "--good", "2.7", "--bad", "2.8", "--steady", "--server", service.url
    done = cli("bisect", "repro.py", *flags)
    link = re.search(r"It runs at (\S+),", done.stderr)[1]
    assert "torch 2.8.0 broke repro." in service.get(link.removeprefix(service.url))
    printed = re.findall(r"torchbisect (\w+ .*)", done.stdout)
    assert {line.split()[0] for line in printed} == {"bisect", "workaround", "shrink", "show"}
    for line in printed:
        cli(*shlex.split(line))
    assert "unused" not in Path("repro_small.py").read_text()
    assert "has no answer with" in cli("show", "0" * 32, "--server", service.url, status=2).stderr


def test_under_nox_a_printed_command_names_the_program_by_its_path(history, monkeypatch):
    monkeypatch.setenv("NOX_CURRENT_SESSION", "bisect")
    flags = "--good", "2.7", "--bad", "2.8", "--steady", "--until", "release"
    printed = cli("bisect", history(".A", ["2.7.1", "2.8.0"]), *flags).stdout
    program, *words = shlex.split(re.search(r"\S+ show --markdown .*", printed)[0])
    assert os.access(program, os.X_OK)
    report = cli(*words).stdout
    assert "\ntorchbisect bisect " in report  # a report for others has no path of this machine


def test_a_new_service_lists_the_repros_of_its_corpus(index, script, serve):
    service = serve("--no-worker")
    service.add_as_operator(script(name="first"))
    assert service.get("repros/first")["source"] == "import torch\n"
    service.add_as_operator(script(name="second"))
    assert service.get("repros")["items"] == ["first", "second"]
