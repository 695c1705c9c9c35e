"""An output replaces only a file that we wrote."""

import stat
from pathlib import Path

import pytest

from tests.support.commands import cli

FLAGS = ["--good=2.7", "--bad=2.8", "--steady"]
FAILS = "from torch import ops\nops.scale([1])\n"


@pytest.fixture(autouse=True)
def _releases(two_releases):
    two_releases()


@pytest.mark.parametrize("name", ["repro.py", "issue.md", "small_repro.py", "workaround.py"])
def test_triage_replaces_no_file_of_the_users(name):
    Path("report.md").write_text(f"It broke.\n```python\n{FAILS}```")
    Path(name).write_text("mine")
    said = cli("triage", "report.md", "--out=.", "--yes", *FLAGS, status=2).stderr
    assert Path(name).read_text() == "mine"
    assert f"{name} is there already" in said


def test_triage_replaces_no_helper_of_the_users(script):
    path = script(f"import utils\n{FAILS}")
    Path("utils.py").write_text("a = 1")
    Path("out").mkdir()
    Path("out/utils.py").write_text("mine")
    cli("triage", path, "--out=out", *FLAGS, status=2)
    assert Path("out/utils.py").read_text() == "mine"


def test_a_second_triage_into_a_folder_leaves_nothing_of_the_first_bug(script):
    cli("triage", script(FAILS, "first"), "--out=out", *FLAGS)
    assert Path("out/workaround.py").exists()
    Path("out/notes.txt").write_text("mine")
    cli("triage", script("import torch", "second"), "--out=out", "--check=exit", *FLAGS, status=3)
    assert sorted(p.name for p in Path("out").iterdir()) == ["notes.txt", "reply.md", "repro.py"]
    Path("out/issue.md").write_text("edited")
    cli("triage", "first.py", "--out=out", *FLAGS, status=2)


@pytest.mark.parametrize("flag", ["--html", "--junit", "--summary"])
def test_a_report_of_a_matrix_replaces_no_repro(script, flag):
    first, second = script(name="r1"), script(name="r2")
    said = cli("matrix", flag, first, second, "--torch=2.8", status=2).stderr
    assert first.read_text() == "import torch\n"
    assert "is there already" in said


def test_the_reports_of_an_earlier_matrix_are_replaced_whatever_the_home(script, monkeypatch):
    for home in ("a", "b"):
        monkeypatch.setenv("TORCHBISECT_HOME", home)
        cli("matrix", script(name=home * 9), "--torch=2.8", "--html=g.html", "--junit=j.xml")
    for text in (Path("g.html").read_text(), Path("j.xml").read_text()):
        assert "a" * 9 not in text
        assert "b" * 9 in text


@pytest.mark.parametrize("command", ["shrink", "workaround"])
def test_out_replaces_its_own_file_and_keeps_the_mode(script, command):
    path, out = script(FAILS), Path("train.py")
    out.write_text("mine")
    cli(command, path, "--out", out, *FLAGS, status=2)
    assert out.read_text() == "mine"
    out.unlink()
    cli(command, path, "--out", out, *FLAGS)
    out.chmod(0o600)
    cli(command, script("import torch.ops\ntorch.ops.scale([7], 5)"), "--out", out, *FLAGS)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
