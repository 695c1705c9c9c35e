"""Record what a release offers and stores, for the tests in this folder.

    python -m tests.compatibility.record /path/to/the/released/torchbisect NAME

It writes `data/NAME`. Nothing of the code under test takes part, so a renamed field cannot hide.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.commands import COMMAND, cli, cli_json, wait_until
from tests.support.server import Index
from tests.support.service import TOKEN, Service
from tests.support.wheels import torch_wheel

DATA = Path(__file__).with_name("data")
COMMANDS = ["", "matrix", "bisect", "add", "show", "builds", "images", "serve", "worker", "doctor"]
COMMANDS += ["cache", "cache list", "cache prune", "shrink", "workaround", "triage"]
SCALE = "from torch.ops import scale\nassert scale(2) == 4, 'wrong product'\n"
# PAUSED hangs on 2.8.0 while this folder exists, which is only so during the recording.
PAUSE = "/tmp/torchbisect-recording"
PAUSED = f"""\
import os, time, torch
while torch.release >= (2, 8) and os.path.exists({PAUSE!r}):
    time.sleep(0.1)
assert torch.release < (2, 8)
"""


def publish(index):
    for version, factor in {"2.7.0": 2, "2.7.1": 2, "2.8.0": 3, "2.9.1": 3}.items():
        ops = f"def scale(x):\n    return x * {factor}\n"
        index.add(torch_wheel(version, files={"torch/ops.py": ops}))


def record_commands():
    Path("scale.py").write_text(SCALE)
    cli("matrix", "scale.py", "--torch", "2.7..2.9", status=1)
    cli("matrix", "scale.py", "--torch", "2.8", "--env", "MODE=fast", status=1)
    bisection = cli_json("bisect", "scale.py", "--good", "2.7", "--bad", "2.8", "--steady")
    shown = [["scale"], ["scale", "2.8"], [bisection["id"]]]
    if "triage" in cli("--help").stdout:
        flags = ["--good", "2.7.0", "--bad", "2.8", "--steady", "--timeout", "50"]
        shown.append([cli_json("triage", "scale.py", *flags)["bisection"]["id"]])
        Path("prints.py").write_text("from torch.ops import scale\nprint(scale(2))\n")
        measured = cli_json("bisect", "prints.py", *flags, "--until", "release")
        shown += [[measured["id"]], [measured["changes"][0]["after"]["result_id"]], ["prints"]]
    return shown


def record_jobs(folder):
    """Leave a matrix run half done, and a job of each other kind queued behind it."""
    settings = {"token": TOKEN, "watch": "off", "corpus": folder / "corpus"}
    (folder / "corpus").mkdir()
    service = Service(folder / "serve.log", [], settings).start()
    openapi, ends = service.get("/openapi.json"), {"good": "2.7", "bad": "2.8", "steady": True}
    kinds = ["shrinks", "workarounds", "triages"]
    kinds = [kind for kind in kinds if f"/api/v1/{kind}" in openapi["paths"]]
    Path(PAUSE).mkdir()
    try:
        service.ask("POST", "repros", {"name": "product", "source": SCALE}, status=201)
        paths = [service.begin(kind, repro="product", **ends) for kind in kinds]
        finished = {path: service.outcome(path) for path in paths}
        service.ask("POST", "repros", {"name": "paused", "source": PAUSED}, status=201)
        matrix = {"repros": ["paused"], "torch": "2.7,2.8", "timeout": 100}
        jobs = {service.begin("matrix-runs", **matrix): matrix}
        wait_until(lambda: "build 2.8.0" in service.log.read_text())
        bisection = {"repro": "paused", "cold": True, **ends}
        jobs[service.begin("bisections", **bisection)] = bisection
        request = {"repro": "product", "timeout": 100, **ends}
        jobs |= {service.begin(kind, **request): request for kind in kinds}
        return jobs, finished, openapi
    finally:
        service.stop()
        Path(PAUSE).rmdir()


def record(folder, out):
    shown = record_commands()
    expected = {"show": [[words, cli_json("show", *words)] for words in shown]}
    if "serve" in cli("--help").stdout:
        expected["jobs"], expected["finished"], openapi = record_jobs(folder)
        expected["help"] = {name: cli(*name.split(), "--help").stdout for name in COMMANDS}
        (out / "openapi.json").write_text(json.dumps(openapi, sort_keys=True) + "\n")
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    if (folder / "home" / "shrinks").exists():
        shutil.rmtree(out / "shrinks", ignore_errors=True)
        shutil.copytree(folder / "home" / "shrinks", out / "shrinks")
    with closing(sqlite3.connect(folder / "home" / "torchbisect.db")) as database:
        (out / "home.sql").write_text("\n".join(database.iterdump()) + "\n")


def main():
    program, name = sys.argv[1:]
    COMMAND[:] = [program]
    (DATA / name).mkdir(parents=True, exist_ok=True)
    publish(index := Index())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for variable in [each for each in os.environ if each.startswith(("PIP_", "UV_"))]:
            del os.environ[variable]
        os.environ |= {"PIP_INDEX_URL": index.simple, "PIP_CONFIG_FILE": os.devnull}
        os.environ |= {"TORCHBISECT_UPSTREAM": "off", "TORCHBISECT_RUNNER": "venv"}
        os.environ |= {"TORCHBISECT_HOME": f"{folder}/home", "TORCHBISECT_CACHE": f"{folder}/cache"}
        record(Path(folder), DATA / name)


if __name__ == "__main__":
    main()
