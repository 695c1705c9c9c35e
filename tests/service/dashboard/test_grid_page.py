"""What the grid's page says, read from its HTML."""

import html
import re

from benchmarks._store import fill
from tests.support.commands import cli_json
from tests.support.wheels import torch_wheel, wheel
from torchbisect import bisect, matrix
from torchbisect.engine.store.bisections import Bisections
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.replace("<wbr>", ""))).split())


def test_the_pages_lead_to_every_repro_build_and_change(serve):
    with Store(load_settings()) as store:
        fill(store, repros=55, builds=40)
    service, waiting, seen = serve("--no-worker"), ["/"], {}
    while waiting:
        if (url := waiting.pop()) not in seen:
            seen[url] = service.get(url)
            pager = re.search(r'class="pager".*?</nav>', seen[url], re.DOTALL)[0]
            waiting += map(html.unescape, re.findall(r'href="(.*?)"', pager))
    pages = "".join(seen.values())
    assert len(set(re.findall(r'href="/results/(.*?)" title', pages))) == 55 * 40
    broken = re.findall(r'name="repro" value="(\w+)', pages)
    assert set(broken) == {f"repro_{n:04}" for n in range(5, 55, 5) if n * 37 % 40 < 39}
    assert "Feb 2026 nightlies of 2.10" in seen["/"]
    assert len(seen["/"].encode()) < 500_000


def test_a_library_axis_has_its_own_grid_and_its_own_answers(index, script, serve):
    for version in ("9.0", "10.0"):
        index.add(wheel("lib", version))
    body = "import lib, torch\nassert lib.__version__ == '9.0' or torch.release < (2, 8)"
    path = script(body, header='dependencies = ["lib"]')
    matrix(path, torch="2.7,2.8")
    matrix(path, torch="2.7,2.8", with_=["lib==9.0", "lib==10"])
    matrix(path, torch="2.7,2.8", env={"A": "b"})
    bisect(path, good="2.7", bad="2.8", until="release", steady=True)
    axis = words(serve("--no-worker").get("/")).partition("repro: torch against lib")[2]
    assert "lib==9.0 ✓ ✓ lib==10.0 ✓ ✕A regression 2.7.1 → 2.8.0 cause not found" in axis
    assert re.search(r"lib==10.0, A #\w+ ✓ ✕A regression 2.7.1 → 2.8.0 ✓ pass", axis)


def test_a_flaky_cell_is_marked_and_its_release_is_not_pinned(index, script, serve, tmp_path):
    luck = tmp_path / "luck"
    fails_once = f"if not os.path.exists({str(luck)!r}): open({str(luck)!r}, 'w'); 1 / 0"
    path = script(f"import os, torch\nif torch.release > (2, 7):\n    {fails_once}")
    matrix(path, torch="2.6,2.8", cold=True, writable=[tmp_path])
    matrix(path, torch="2.8", cold=True, writable=[tmp_path])
    service = serve("--no-worker")
    page = words(service.get("/repros/repro"))
    assert "repro ✓ ✓≈" in page
    assert "torch<=2.6.0" in page
    assert "flaky on torch 2.8.0" in service.get("/repros/repro/badge.svg")


def test_the_ladder_shrinks_as_nightlies_are_tested(pytorch, script, monkeypatch):
    for day in range(10, 26):
        pytorch.add("nightly/", "cpu", torch_wheel(f"2.10.0.dev202603{day}+cpu"))
    path = script("import torch\nassert torch.__version__ < '2.10.0.dev20260321'")
    widths, save = [], Bisections.save

    def watched(self, repro, answer):
        steps = [step for step in answer["ladder"] if step["rung"] == "nightly"]
        widths.extend(last - first for step in steps for first, last in step["left"])
        save(self, repro, answer)

    monkeypatch.setattr(Bisections, "save", watched)
    ends = {"good": "nightly-2026-03-10", "bad": "nightly-2026-03-25"}
    step = bisect(path, **ends, until="nightly", steady=True).ladder[-1]
    assert widths[0] == 15
    assert widths[-1] == 1
    assert widths == sorted(widths, reverse=True)
    assert len(set(widths)) > 3
    assert step.status == "done"
    assert step.left == [(10, 11)]


def test_a_suites_matrix_run_has_the_pin_and_findings_of_the_command_line(index, library, serve):
    tests = "import mylib\ndef test_it(): assert mylib.torch.release != (2, 8, 0)"
    folder = library({"tests/test_a.py": tests})
    answer = cli_json("matrix", "--project", folder, "--torch", "2.7,2.8", status=1)
    assert answer["pin"] == "torch>=2.7.1,<2.8.0"
    service = serve()
    job = service.begin("matrix-runs", repros=["mylib"], torch="2.7,2.8")
    served = service.outcome(job)
    assert served["pin"] == answer["pin"]
    assert served["findings"] == answer["findings"]
    page = words(service.get(f"/{job}"))
    assert "1 new failure on torch 2.8.0." in page
    assert f"Pin {answer['pin']}" in page
