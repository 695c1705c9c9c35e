"""`torchbisect add`, and the dashboard's form."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.commands import COMMAND, cli, only
from tests.support.server import Server
from torchbisect import matrix
from torchbisect.runners.repro.repro import load_repro

REPORT = "PyTorch version: 2.8.0\n```\nx = torch.compile(abs)(1)\nassert x == 2\n```\n"
TWO = f"{REPORT}Or:\n```\nimport torch\nabs(2)\n```"


@pytest.fixture
def issue(pytorch, monkeypatch):
    """The URL of an issue whose code is in a comment."""
    server, root = Server(), "/repos/owner/lib/issues/7"
    server.pages[root] = json.dumps({"body": "It breaks.\r\n"}).encode()
    server.pages[f"{root}/comments?per_page=100"] = json.dumps([{"body": REPORT}]).encode()
    monkeypatch.setenv("TORCHBISECT_GITHUB_URL", server.url)
    monkeypatch.setenv("TORCHBISECT_GITHUB_API_URL", server.url)
    yield f"{server.url}/owner/lib/issues/7"
    server.stop()


def test_a_report_becomes_a_repro_with_nothing_run_and_nothing_replaced(index, tmp_path):
    Path("Bug report é.md").write_text(REPORT.replace("x = t", "import helper\nx = t"), "utf-16")
    Path("helper.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    said = cli("add", "Bug report é.md").stdout
    assert "changed: Added `import torch`." in said
    assert "torchbisect bisect 'repros/Bug_report_é.py' --bad 2.8.0" in said
    assert index.requests == []
    assert not (tmp_path / "ran").exists()
    assert "It imports helper, which is your helper.py" in said
    assert "imports helper, which is not installed" in only(matrix("repros", torch="2.8")).reason
    Path("other.md").write_text(REPORT)
    assert "is there already" in cli("add", "other.md", "--name", "Bug_report_é", status=2).stderr
    assert "--name" in cli("add", "other.md", "--name", "../x", status=2).stderr
    assert "cannot read" in cli("add", "absent.md", status=2).stderr


def test_the_suggested_command_has_the_versions_that_the_report_names():
    code = "```\nimport torch\nprint(torch.ones(1))\n```\n"
    Path("fix.md").write_text(f"It is wrong in 2.6 and fixed in 2.7.1.\n{code}")
    said = cli("add", "fix.md").stdout
    assert "torchbisect bisect repros/fix.py --good 2.7.1 --bad 2.6" in said
    assert "torch 2.7.1 is good and torch 2.6 is bad" in said
    assert "warning" not in said
    Path("none.md").write_text(code)
    assert "torchbisect matrix repros/none.py" in cli("add", "none.md").stdout


def test_standard_input_needs_a_block_and_a_terminal_is_asked():
    def add(*arguments, **how):
        return subprocess.run(
            [*COMMAND, "add", *arguments], capture_output=True, check=False, **how
        )

    assert b"--block N" in add("-", input=TWO.encode()).stderr
    assert add("-", "--block", "1", "--to", "a b", input=TWO.encode()).returncode == 0
    assert "assert x" in Path("a b/repro.py").read_text()
    Path("two.md").write_text(TWO)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"2\n")
    assert b"2. line 8" in add("two.md", stdin=terminal).stderr
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert "abs(2)" in Path("repros/two.py").read_text()


def test_an_issue_is_fetched_and_linked(issue, monkeypatch):
    cli("add", issue)
    assert load_repro(Path("repros/lib_7.py")).header.options.issue == issue
    assert "GitHub has no" in cli("add", f"{issue}8", status=2).stderr
    assert "not the URL of an issue" in cli("add", issue.replace("issues", "x"), status=2).stderr
    monkeypatch.setenv("TORCHBISECT_UPSTREAM", "off")
    assert "UPSTREAM is off" in cli("add", issue, status=2).stderr


def test_the_form_takes_the_same_input_and_shows_its_changes_first(issue, serve, visit):
    service = serve("--no-worker")
    page = visit(service.url, signed_in=True)

    def add():
        with page.expect_event("load"):
            page.get_by_role("button", name="Add").click()

    page.goto("/new/repro")
    Path("two.md").write_text(TWO, "utf-16")
    page.get_by_label("Or a file").set_input_files("two.md")
    add()
    assert page.refusals.pop() == 422
    page.get_by_label("Block").fill("1")
    add()
    expect(page.locator(".card")).to_contain_text("Added `import torch`")
    assert service.get("repros")["items"] == []
    add()
    expect(page.locator(".source")).to_contain_text("assert x == 2")
    page.goto("/new/repro")
    page.get_by_label("Script or report").fill(issue)
    add()
    add()
    expect(page.get_by_role("link", name=issue)).to_be_visible()
    assert service.get("repros")["items"] == ["lib_7", "two"]
