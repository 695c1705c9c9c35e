import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, cli, cli_json
from tests.support.wheels import commit_of

TWO_BUGS = """
    import torch
    torch.compile(abs, eagerly=torch.release < (2, 8))(1)
    if torch.release >= (2, 9):
        raise TypeError("[bold]second[/bold] \\x1b[2Jbug")
    assert torch.release < (2, 8), "first bug"
"""


def test_the_json_of_a_matrix_has_the_contracts_fields(index, script):
    first, second = cli_json("matrix", script(TWO_BUGS), "--torch", "2.7,2.8", status=1)["cells"]
    common = {"repro": "repro", "cached": False, "runner": "venv", "package": "torch"}
    common |= {"variant": "cpu", "device": "cpu", "with": []}
    passed = {
        "version": "2.7.1",
        "outcome": "pass",
        "signature": None,
        "expected": True,
        "graphs": 0,
    }
    failed = {
        "version": "2.8.0",
        "outcome": "fail",
        "signature": "AssertionError: first bug",
        "graphs": 1,
    }
    assert first.items() >= (common | passed).items()
    assert second.items() >= (common | failed | {"expected": False}).items()
    assert second["seconds"] > 0
    assert second["python"].count(".") == 1


def test_the_grid_tells_bugs_apart_marks_an_eager_pass_and_keeps_text_as_text(index, script):
    output = cli("matrix", script(TWO_BUGS, name="[red]x", options='known-bad = ">=2.8"')).stdout
    assert output.startswith("Nothing new failed. The headers list 2 failures as known.\n")
    row = next(line for line in output.splitlines() if line.startswith("[red]x"))
    assert row.split() == ["[red]x", "pass*", "fail", "A", "fail", "B"]
    assert "fail B  TypeError: [bold]second[/bold] bug" in output
    assert "regression from 2.7.1 (pass*) to 2.8.0 (fail A)" in output
    assert "changed from 2.8.0 (fail A) to 2.9.1 (fail B)" in output
    assert "\x1b" not in output


def test_skips_and_unexpected_passes_are_announced(index, script):
    path = script(
        "import torch; raise SystemExit(125 * (torch.release < (2, 8)))", options='known-bad = "*"'
    )
    output = cli("matrix", path, "--torch", "2.7,2.8").stdout
    assert "Unexpected passes\n  repro on 2.8.0" in output
    assert "Skipped\n  repro on 2.7.1" in output


def test_a_terminal_shows_the_grid_while_it_fills(index, script):
    reader, terminal = pty.openpty()
    command = [*COMMAND, "matrix", script("import time; time.sleep(1.5)"), "--torch", "2.7,2.8"]
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    shown = b""
    with subprocess.Popen(
        command, stderr=terminal, stdout=subprocess.DEVNULL, env=variables
    ) as running:
        os.close(terminal)
        with suppress(OSError):  # how a pty says that it has ended
            while data := os.read(reader, 65536):
                shown += data
    os.close(reader)
    assert running.returncode == 0
    assert b"run repro on torch 2.8.0" in shown
    assert any(b"pass" in line and b"..." in line for line in shown.splitlines())


def test_bisect_prints_its_answer_and_show_prints_it_again(index, script):
    output = cli("bisect", script(TWO_BUGS), "--good", "2.7", "--bad", "2.8").stdout
    uncompiled = "On 2.7.1, torch.compile left the repro's code uncompiled. 2.8.0 compiles it."
    second = "TypeError: [bold]second[/bold] bug"
    latest = f"2.9.1, the latest release, fails with another error: {second}."
    assert output.splitlines()[:7] == [
        "torch 2.8.0 broke repro. The release before it, 2.7.1, works.",
        "",
        "  Error        AssertionError: first bug",
        "  Cause        Not known exactly. It is somewhere between 2.7.1 and 2.8.0.",
        f"               {uncompiled}",
        f"  Fixed?       Cannot tell. {latest}",
        "  Pin          torch<2.8.0",
    ]
    assert "2.7.1 compiled no graph" in output
    assert cli("show", output.split()[-1]).stdout == output
    method = cli("show", "--verbose", output.split()[-1]).stdout
    assert f"torch 2.7.1 ({commit_of('2.7.1')[:8]}) to 2.8.0 ({commit_of('2.8.0')[:8]})" in method
    for words in ("Rung nightly: skipped", "confident that 2.7.1 does not have the bug"):
        assert words not in output
        assert words in method


def test_bisect_exits_3_when_nothing_changes(index, script):
    assert (
        cli_json("bisect", script(), "--good=2.7", "--bad=2.8", "--steady", status=3)["changes"]
        == []
    )


def test_show_gives_the_stored_grid_and_a_result_with_its_log(index, script):
    assert "Nothing is stored" in cli("show").stdout
    cli("matrix", script(TWO_BUGS), status=1)
    index.stop()
    assert [cell["outcome"] for cell in cli_json("show")["cells"]] == ["pass", "fail", "fail"]
    output = cli("show", "repro", "2.8").stdout
    assert 'File "' in output
    assert "torch==2.8.0" in output
    assert "It has: 2.7.1, 2.8.0, 2.9.1" in cli("show", "repro", "2.6", status=2).stderr


def test_builds_lists_the_releases_with_their_commits(index):
    listed = cli_json("builds", "--torch", "2.8..2.9")["builds"]
    assert [(b["version"], b["commit"]) for b in listed] == [
        (v, commit_of(v)) for v in ("2.8.0", "2.9.1")
    ]
    assert commit_of("2.7.0") in cli("builds").stdout


def test_doctor_finds_a_missing_compiler_and_an_index_that_is_down(index, monkeypatch):
    def statuses(status):
        return {
            check["name"]: check["status"] for check in cli_json("doctor", status=status)["checks"]
        }

    assert statuses(0).items() >= {"compiler": "ok", "index": "ok", "GPU": "ok"}.items()
    index.stop()
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert statuses(3).items() >= {"compiler": "warning", "index": "problem"}.items()


def test_a_project_keeps_its_settings_in_pyproject(index, script, monkeypatch):
    script()
    Path("pyproject.toml").write_text('[tool.torchbisect]\ncorpus = "."\ntorch = "2.6"\n')
    assert [(c["repro"], c["version"]) for c in cli_json("matrix")["cells"]] == [("repro", "2.6.0")]
    monkeypatch.setenv("TORCHBISECT_TORCH", "2.8")
    assert [cell["version"] for cell in cli_json("matrix")["cells"]] == ["2.8.0"]
    Path("pyproject.toml").write_text("[tool.torchbisect]\ncache-budgett = 1\n")
    assert "cache_budgett: unknown key" in cli("matrix", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "no such file"),
        (["repro.py", "--torch", "9.9"], "there is no torch 9.9"),
        (["repro.py", "--with", "torch==2.8"], "--torch"),
        (["repro.py", "--with", "a b"], "not a valid requirement"),
        (["repro.py", "--timeout", "-1"], "above 0"),
        (["repro.py", "--runner", "ssh"], "--runner takes"),
        (["repro.py", "--python", "three"], "--python takes"),
        (["repro.py", "--env", "NOT_SET_ANYWHERE"], "no such variable"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(index, script, arguments, message):
    script()
    done = cli("matrix", *arguments, "--json", status=2)
    (line,) = done.stderr.splitlines()
    assert done.stdout == ""
    assert message in line


def test_a_home_that_cannot_be_made_gets_one_line(index, script, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_HOME", str(script() / "home"))
    (line,) = cli("matrix", "repro.py", status=3).stderr.splitlines()
    assert line.endswith("repro.py/home: Not a directory")
