import json
import shutil
import subprocess
import sys
from pathlib import Path

import torchbisect
from torchbisect.calls import BisectOptions, Options
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.common.option_declarations import declared
from torchbisect.runners.options import RunOptions

NEW_OPTIONS = """
    seed: Annotated[int | None, Option("A new option.", "N", remote=True)] = None
    secret: Annotated[str | None, Option("For the operator alone.")] = None
"""
PYTHON_THEN_COMMAND_LINE = """
import torchbisect
from torchbisect.cli.main import main

print(torchbisect.bisect("repro.py", torch="2.8", steady=True, seed=8).command)
main()
"""


def test_the_keywords_for_type_checkers_are_the_declared_options():
    run, search = ({each.name for each in declared(c)} for c in (RunOptions, Request))
    assert run == set(vars(RunOptions())) - {"logins"}
    assert search == set(Request.model_fields)
    assert set(Options.__annotations__) == run
    assert set(BisectOptions.__annotations__) == run | search


def test_one_declaration_reaches_the_command_line_python_rest_and_the_forms(
    index, script, serve, monkeypatch
):
    shutil.copytree(Path(torchbisect.__file__).parent, "torchbisect")
    options, anchor = Path("torchbisect/runners/options.py"), "\n    def __post_init__"
    options.write_text(options.read_text().replace(anchor, NEW_OPTIONS + anchor))
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))  # so new processes import the copy
    path = script()
    command = [sys.executable, "-c", PYTHON_THEN_COMMAND_LINE]
    command += ["bisect", path, "--torch=2.8", "--steady", "--seed=7", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    from_python, _, printed = done.stdout.partition("\n")
    assert from_python.endswith("--seed 8"), done.stderr
    assert json.loads(printed)["command"].endswith("--seed 7")
    service = serve("--no-worker", forked=False)
    service.add(path)
    job = service.begin("bisections", repro="repro", seed=7)
    assert service.get(job)["command"].endswith("--seed 7")
    assert service.refusal("POST", "matrix-runs", {"secret": "x"})[0] == "secret"
    for form in ("/new/matrix", "/new/bisection"):
        page = service.get(form)
        assert 'name="seed"' in page
        assert 'name="secret"' not in page
