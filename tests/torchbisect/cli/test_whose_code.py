"""What `add` and `triage` do with the user's own script, and with a stranger's report."""

from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json, only
from tests.support.programs import ENDS
from tests.support.secrets import SECRET, files_holding
from tests.support.wheels import wheel
from torchbisect import matrix, triage
from torchbisect.runners.repro.repro import load_repro

QUICK = {"steady": True, "until": "release", **ENDS}


def add(*blocks, flags=()):
    """Each block is the words before it, and its code."""
    text = "".join(f"{words}\n\n```python\n{code}\n```\n\n" for words, code in blocks)
    Path("report.md").write_text(text)
    said = cli("add", "report.md", *flags).stdout
    return load_repro(Path("repros/report.py")), said


def test_triage_calls_nothing_that_the_users_script_does_not_call(two_releases, script):
    two_releases()
    path = script("import torch\n\ndef cleanup():\n    raise SystemExit('called')")
    found = triage(path, check="exit", **QUICK)
    assert [each.outcome for each in found.bisection.tested] == ["pass", "pass"]
    assert Path(found.repro).read_text() == path.read_text()


@pytest.mark.parametrize(
    "folder", ["{outside!r}", "os.path.join(os.path.dirname(__file__), 'libs')"]
)
def test_triage_installs_no_package_in_place_of_a_module_on_the_scripts_path(
    two_releases, script, tmp_path, folder
):
    index = two_releases()
    index.add(wheel("libb", "1.0", {"libb/__init__.py": "def run(): pass"}))
    libs = tmp_path / "elsewhere" if "outside" in folder else Path("libs")
    (libs / "libb").mkdir(parents=True)
    (libs / "libb/__init__.py").write_text("from torch import ops\ndef run(): ops.scale([1])")
    place = folder.format(outside=str(libs))
    path = script(f"import os, sys\nsys.path.append({place})\nimport libb\nlibb.run()")
    found = triage(path, budget=0.01, **QUICK)
    assert found.bisection.pin == "torch<2.8.0"
    assert index.downloads("libb") == 0


def test_a_reports_header_chooses_no_file_network_repository_or_wheel(index, tmp_path):
    Path(".env").write_text(SECRET)
    header = f"""\
# /// script
# dependencies = ["lib @ {index.url}/lib-1.0-py3-none-any.whl"]
# [tool.torchbisect]
# files = [".env"]
# network = true
# packages.torch.repo = "{index.url}/fork.git"
# ///
"""
    repro, said = add(("It fails.", f"{header}import torch, lib\nprint(open('.env').read())"))
    options = repro.header.options
    assert list(repro.files) == ["report.py"]
    assert options.network is False
    assert repro.header.dependencies == []
    assert "fork.git" not in repro.source
    assert said.count("since a stranger's code") == 4
    cli("triage", "report.md", "--yes", "--torch=2.8", status=3)
    assert files_holding(SECRET, tmp_path / "home", Path("report_triage").resolve()) == []


def test_what_is_made_from_a_report_stays_a_strangers(two_releases):
    two_releases()
    repro, _ = add(("It fails.", "from torch import ops\nrow = [1]\nops.scale(row)"))
    found = triage("report.md", yes=True, **QUICK)
    origin = '# origin = "report.md"'
    for text in (repro.source, Path(found.repro).read_text(), found.shrunk.source):
        assert origin in text
    wheel_url = '["lib @ http://127.0.0.1:9/lib-1.0-py3-none-any.whl"]'
    repro.path.write_text(repro.source.replace("[]", wheel_url))
    assert "lib has a URL" in cli("matrix", repro.path, status=2).stderr


def test_a_report_gets_neither_the_users_module_nor_a_package_of_its_name():
    Path("settings.py").write_text(f"KEY = {SECRET!r}")
    repro, said = add(("It fails.", "import torch, settings\nprint(settings.KEY)"))
    assert list(repro.files) == ["report.py"]
    assert repro.header.dependencies == []
    assert "It imports settings, which is your settings.py" in said


MODEL = "import torch\n\nclass Net:\n    size = 3"


@pytest.mark.parametrize(
    ("words", "use"),
    [
        ("`model.py`:", "from model import Net\nprint(Net.size)"),
        ("The model:", "from model import (\n    Net as N,\n)\nprint(N.size)"),
        ("model.py", "import os, model as m\nprint(m.Net.size)"),
    ],
)
def test_two_files_of_a_report_are_joined_and_no_package_is_guessed(index, words, use):
    repro, _ = add((words, MODEL), ("And then:", f"import torch\n{use}"), flags=["--block=1,2"])
    assert repro.header.dependencies == []
    assert only(matrix(repro.path, torch="2.8")).log == "3\n"


def test_a_file_that_a_report_only_names_is_no_package_either():
    repro, said = add(("I use nets.py of my own.", "import torch, nets, einops\nnets.run(1)"))
    assert repro.header.dependencies == ["einops"]
    assert "nets, which is a file of the report" in said


def test_a_submitted_repro_is_a_strangers_on_a_service_on_loopback_too(index, serve, script):
    Path("private.txt").write_text(SECRET)
    service = serve()
    service.add(
        script(f"import os\nassert not os.path.exists({str(Path('private.txt').resolve())!r})")
    )
    (cell,) = service.outcome(service.begin("matrix-runs", torch="2.8"))["cells"]
    assert cell["outcome"] == "pass"
    assert cli_json("show")["cells"][0]["sandbox"] == "namespaces"
