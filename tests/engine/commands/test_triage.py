import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.support.commands import cli, cli_json, outcomes, wait_until
from torchbisect import matrix, triage

REPORT = """\
Scaling one value broke. It works on torch 2.7.1, and fails on torch 2.8.0.

```python
from torch import ops

label = "``` @someone <b>"
row = [len(label)]
ops.scale(row)
```
"""


@pytest.fixture
def report(two_releases):
    two_releases()
    (path := Path("one value.md")).write_text(
        REPORT.replace("```python", "````python")[:-1] + "`\n"
    )
    return path


def test_a_report_gives_a_folder_to_send_upstream(report, tmp_path):
    answer = cli_json("triage", report, "--steady")
    folder = Path("one_value_triage")
    names = ["issue.md", "repro.py", "small_repro.py", "workaround.py"]
    assert sorted(each.name for each in folder.iterdir()) == names
    assert answer["title"] == "RuntimeError: cannot scale a single value (torch since 2.8.0)"
    assert answer["repro"] == f"{folder}/repro.py"
    assert answer["workarounds"][0]["kind"] == "patch"
    issue = (folder / "issue.md").read_text()
    assert issue == answer["markdown"]
    assert issue.startswith("### 🐛 Describe the bug\n\nVerdict: regression.")
    assert "This script passes on torch 2.7.1 and fails" in issue
    for part in (answer["shrunk"]["source"], "### Error logs", "### Versions", "torch==2.8.0"):
        assert part in issue
    assert "````python\n" in issue, "the fence is longer than any in the code"
    assert "/tmp/" not in issue
    assert outcomes(matrix(folder / "small_repro.py", torch="2.7,2.8")) == ["pass", "fail"]


def test_an_old_bug_is_followed_forward_to_its_fix(index):
    code = "import torch\nassert torch.release >= (2, 9)"
    Path("old.md").write_text(f"This fails on torch 2.8.0.\n\n```python\n{code}\n```\n")
    flags = "--steady", "--until", "release", "--torch", "2.7..2.9"
    said = cli("triage", "old.md", *flags).stdout
    assert said.startswith("Verdict: fixed. torch 2.9.0 fixed old.")
    assert "open no new issue" in said


def test_a_strangers_code_is_shown_and_not_run_with_no_sandbox_and_no_consent(report, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_SANDBOX", "none")
    done = cli("triage", report, status=2)
    assert "row = [len(label)]" in done.stderr
    assert "pass --yes" in done.stderr
    assert not Path("one_value_triage").exists()


@pytest.mark.docker
def test_a_strangers_code_runs_in_a_container_with_no_question(report):
    """test_sealed.py shrinks in a container, so that gets no time here."""
    found = triage(report, steady=True, until="release", budget=0.01)
    assert found.bisection.setting.endswith("docker")
    assert found.bisection.pin == "torch<2.8.0"


def test_a_repro_that_never_worked_still_gets_its_report(two_releases, script):
    two_releases()
    found = triage(script("import torch\nraise KeyError('no kernel')"), out="out", steady=True)
    assert found.exit_status == 3
    assert found.shrunk.good is None
    assert found.workarounds == []
    assert "runs the repro: torch 2.7.1 and 2.8.0" in Path("out/issue.md").read_text()


def test_from_a_pasted_report_to_the_small_repro_in_a_browser(report, serve, visit):
    service = serve()
    page = visit(service.url, signed_in=True)
    page.goto("/new/repro")
    page.get_by_label("Name", exact=True).fill("pasted")
    page.get_by_label("Script").fill(report.read_text())
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("Not added yet")).to_be_visible()
    page.get_by_role("button", name="Add").click()
    page.get_by_role("link", name="Bisect it").click()
    page.get_by_label("Good").fill("2.7")
    page.get_by_label("Bad").fill("2.8")
    page.get_by_role("button", name="Bisect").click()
    page.get_by_role("button", name="Shrink the repro").click()
    expect(page.locator("#small-repro")).to_contain_text("ops.scale(")
    expect(page.locator("#small-repro")).not_to_contain_text("label")
    page.get_by_role("link", name="The bisection").click()
    page.get_by_role("button", name="Triage").click()
    expect(page.locator("#workaround-1")).to_contain_text("patch_module")
    expect(page.locator("#issue")).to_contain_text("@someone <b>")
    page.goto("/jobs")
    expect(page.locator("tr", has_text="shrink")).to_contain_text("done")


def test_the_jobs_outlast_a_kill_of_the_service(report, serve):
    service = serve()
    job = service.begin("triages", repro="pasted", report=report.read_text(), steady=True)
    wait_until(lambda: service.get(job)["status"] == "running")
    service.kill()
    service.start()
    answer = service.outcome(job)["answer"]
    assert answer["shrunk"]["good"] == "2.7.1"
    assert answer["workarounds"][0]["kind"] == "patch"
    job = service.begin("workarounds", bisection=answer["bisection"]["id"])
    assert service.outcome(job)["answer"]["workarounds"] == answer["workarounds"]
    assert [each["kind"] for each in service.get("workarounds")["items"]] == ["workaround"]
    assert service.refusal("POST", "shrinks", {"repro": "pasted", "good": "2.7"})[0] == "bad"


def test_a_number_in_an_error_links_no_issue(two_releases, script):
    references = "#123, owner/repo#1, GH-7 or https://github.com/a/b/issues/9"
    two_releases(f"raise RuntimeError('see {references}')")
    path = script("from torch import ops\nops.scale([1])")
    found = triage(path, good="2.7", bad="2.8", steady=True, until="release", budget=0.01)
    blocks = [token for token in MarkdownIt().parse(found.markdown) if token.type == "inline"]
    parts = [part for block in blocks for part in block.children]
    outside_code = " ".join(part.content for part in parts if part.type == "text")
    assert "see " in outside_code
    assert re.findall(r"#\d|GH-\d|issues/\d", outside_code) == []
