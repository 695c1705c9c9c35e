"""Endings that are no plain pass or failure: no GPU, an undeclared import, a count of graphs."""

from tests.support.commands import outcomes
from tests.support.wheels import torch_wheel, wheel
from torchbisect import bisect, matrix

NO_DRIVER = "def to(device): raise RuntimeError('Found no NVIDIA driver on your system.')"


def test_with_no_gpu_a_script_that_needs_one_is_a_skip(empty_index, script):
    empty_index.add(torch_wheel("2.8.0", files={"torch/ops.py": NO_DRIVER}))
    bodies = [
        "from torch.ops import to\nto('cuda')",
        "import torch\nassert torch.cuda.is_available()",
        "import sys, torch\nif not torch.cuda.is_available():\n    print('bye')\n    sys.exit(0)",
        "import torch\nif __name__ == '__main__':\n    if torch.cuda.is_available():\n        f()",
        "from torch.ops import to\nto('cpu')  # so that is a bug of torch",
        "import torch\nabs(None)\nif torch.cuda.is_available():\n    abs(1)",
    ]
    grid = matrix([script(body, f"r{n}") for n, body in enumerate(bodies)], torch="2.8")
    assert outcomes(grid) == ["skip"] * 4 + ["fail"] * 2
    assert all("needs a GPU" in cell.result.reason for cell in grid.cells[:4])


def test_an_undeclared_import_is_an_error_that_names_the_line_to_add(index, script):
    index.add(wheel("lib", "1.0", {"lib/__init__.py": "import absent"}))
    script("x = 1", "helper")
    repros = [
        script("import torch\nimport sklearn.svm", "a"),
        script("import helper", "b"),
        script("import torch.absent", "c"),
        script("import lib", "d", header='dependencies = ["lib"]'),
    ]
    grid = matrix(repros, torch="2.8")
    assert outcomes(grid) == ["error", "error", "fail", "fail"]
    assert "a.py, line 2" in grid.cells[0].result.reason
    assert '`# dependencies = ["scikit-learn"]`' in grid.cells[0].result.reason
    assert '`# files = ["helper.py"]`' in grid.cells[1].result.reason


def test_a_limit_on_graph_breaks_bisects_like_any_failure(empty_index, script):
    for version, eagerly in [("2.7.1", False), ("2.8.0", True)]:
        op = f"import torch\ndef op():\n    return torch.compile(abs, {eagerly})(1)\n"
        empty_index.add(torch_wheel(version, files={"torch/ops.py": op}))
    body = "from torch.ops import op\nop()"
    limits = ["max-graph-breaks = 2", "min-graphs = 1", "max-graph-breaks = 1"]
    repros = [script(body, f"r{n}", options=limit) for n, limit in enumerate(limits)]
    assert [cell.result.signature for cell in matrix(repros, torch="all").cells] == [
        *[None] * 3,
        "too few graphs: at least 1",
        None,
        "too many graph breaks: at most 1",
    ]
    (change,) = bisect(repros[2], steady=True).changes
    assert change.after.version == "2.8.0"
    assert change.lines[0].file == "torch/ops.py"
    assert change.layer is None
