"""Reports, a library's own tests and limits on graphs, on real torch."""

from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json
from tests.support.reports import STYLES, write_up

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

LIBRARY = {
    "pyproject.toml": """\
[project]
name = "labelled"
version = "1.0"
dependencies = ["torch>=2.2,<2.8"]
optional-dependencies.test = ["pytest"]
""",
    "labelled/__init__.py": """\
import torch

class Labelled(torch.Tensor):
    pass

def label(values):
    return values.as_subclass(Labelled)

def slope(function, points):
    total = function(points)
    return torch.autograd.grad(total, points, torch.ones_like(total), create_graph=True)[0]
""",
    "tests/test_labelled.py": """\
import torch
from labelled import Labelled, label, slope

def energy(x):
    return (x * x).sum()

def points():
    return label(torch.ones(3, 1)).requires_grad_()

def test_label():
    assert isinstance(points(), Labelled)

def test_energy():
    assert energy(points()) == 3

def test_slope():
    slope(energy, points()).sum().backward()

def test_compiled_slope():
    slope(torch.compile(energy, backend="aot_eager"), points()).sum().backward()

def test_compiled_plain():
    assert torch.compile(torch.abs, backend="aot_eager")(-torch.ones(1)) == 1
""",
}


@pytest.mark.parametrize("name", STYLES)
def test_a_write_up_becomes_a_repro_with_the_same_signature(name):
    Path("issue.md").write_text(write_up(name))
    cli("add", "issue.md", "--name", f"added_{name}", "--portable")
    flags = ["--torch", "2.8.0", "--device", "cpu", "--timeout", "60", "--build"]
    ours, added = cli_json("matrix", name, "repros", *flags, status=1)["cells"]
    assert added["outcome"] == ours["outcome"]
    assert added["signature"] == ours["signature"]


def test_one_of_a_librarys_five_tests_bisects_to_the_subclass_check():
    for path, text in LIBRARY.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    flags = ["--device", "cpu", "--project", "."]
    cells = cli_json("matrix", "--torch", "2.7,2.8", *flags, status=1)["cells"]
    (failing,) = (cell for cell in cells if cell["outcome"] != "pass")
    assert len({cell["repro"] for cell in cells}) == 5
    assert len(cells) == 10
    assert "guessed its metadata incorrectly" in failing["signature"]
    ends = ["--good", "2.7", "--bad", "2.8", "--torch", "2.7,2.8"]
    (change,) = cli_json("bisect", *ends, *flags, "--test", failing["test"])["changes"]
    assert change["before"]["version"] == "2.7.1"
    assert change["after"]["version"] == "2.8.0"
    assert change["lines"][0]["file"] == "torch/_dynamo/variables/builder.py"


@pytest.mark.parametrize("release", ["2.5.1", "2.8.0", "2.13.0"])
def test_recompiles_are_counted_and_a_hard_coded_gpu_is_a_skip(script, release):
    body = """
        import torch
        f = torch.compile(lambda x: x + 1, backend="eager")
        for kind in (torch.int8, torch.int16, torch.int32, torch.int32):
            f(torch.ones(2, dtype=kind))
    """
    repros = [script(body, f"most_{n}", options=f"max-recompiles = {n}") for n in (2, 1)]
    calls = ["torch.ones(1, device='cuda')", "torch.ones(1).cuda()", "torch.cuda.synchronize()"]
    repros += [script(f"import torch\n{call}", f"gpu_{n}") for n, call in enumerate(calls)]
    cells = cli_json("matrix", *repros, "--torch", release, "--device", "cpu", status=1)["cells"]
    assert [cell["outcome"] for cell in cells] == ["pass", "fail", "skip", "skip", "skip"], cells
    assert cells[1]["signature"] == "too many recompiles: at most 1"
