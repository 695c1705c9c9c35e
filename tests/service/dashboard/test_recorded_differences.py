"""A change of output, time or memory shows wherever a failure would."""

import html
import re

import pytest

from tests.support.commands import cli, cli_json
from tests.support.service import TOKEN
from tests.support.wheels import torch_wheel

ENDS = "--good", "2.7", "--bad", "2.8", "--until", "release"
METRIC = "--metric", r"cost (\d+)"


@pytest.fixture
def costs(empty_index, script):
    for version, cost in {"2.7.1": 100, "2.8.0": 300, "2.9.0": 300}.items():
        empty_index.add(torch_wheel(version, files={"torch/ops.py": f"COST = {cost}\n"}))
    return script("from torch.ops import COST\nprint('cost', COST)")


def test_after_a_bisection_by_output_every_view_shows_the_change(costs, serve):
    cli("bisect", costs, *ENDS, "--check", "output")
    assert "cost 100" in cli("show", "repro", "2.7.1", status=None).stdout
    assert re.search(r"repro +pass +differs", cli("show").stdout)
    cli("matrix", costs, "--torch", "2.9")
    service = serve("--no-worker")
    page = service.get("/", changes_only="on")
    assert '<td class="differs odd at">' in page
    assert "torch<2.8.0" in html.unescape(service.get("/repros/repro"))
    assert "output changed in torch 2.8.0" in service.get("/repros/repro/badge.svg")
    assert len(service.get("grid", changes_only=True)["differences"]) == 1


def test_a_slowdown_that_a_matrix_found_stays_on_the_grid_and_is_uploaded(
    costs, serve, tmp_path, monkeypatch
):
    service = serve("--no-worker", home=tmp_path / "server")
    monkeypatch.setenv("TORCHBISECT_TOKEN", TOKEN)
    words = "matrix", costs, "--torch", "2.7,2.8", *METRIC
    assert re.search(
        r"repro +pass +slower !", cli(*words, "--server", service.url, status=1).stdout
    )
    assert [each["ratio"] for each in cli_json("show")["differences"]] == [3]
    assert "became slower in torch 2.8.0" in service.get("/repros/repro/badge.svg")
    assert "Newly different in output, time or memory on torch 2.8.0: repro" in service.get("/")
    cli(*words, "--tolerance", "5")
    assert cli_json("show")["differences"] == []
