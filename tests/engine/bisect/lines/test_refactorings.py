"""A cause that lies in code which was also moved, or reshaped."""

import pytest

from tests.engine.bisect.lines.builds import guilty, ops

TIMES = "def times(x):\n    y = x + %s\n    return y * %s\n"


@pytest.mark.parametrize("rest", [{}, {"torch/before.py": "def other():\n    pass\n"}])
def test_a_function_is_followed_to_another_file(find, rest):
    old = {"torch/before.py": TIMES % (0, 3)}
    new = {"torch/after.py": "FACTOR = 2\n" + TIMES % ("0 * x", "FACTOR"), **rest}
    old["torch/ops.py"] = ops("return times(x)", above="from torch.before import times")
    new["torch/ops.py"] = ops("return times(x)", above="from torch.after import times")
    change = find(old, new)
    assert guilty(change) == [("torch/after.py", "times")]
    assert change.proof == "both"
    assert change.lines[0].diff.endswith("-    return y * 3\n+    return y * FACTOR")


@pytest.fixture
def wide_span(find):
    """So many files differ that not all of them are searched cold."""

    def run(old, new, **options):
        imports = "".join(f"import torch.m{n}\n" for n in range(101))
        old, new = (
            {f"torch/m{n}.py": f"# {side}" for n in range(101)} | {"torch/ops.py": imports + code}
            for side, code in enumerate((old, new))
        )
        # As between two releases, neither build works with all of the other's files.
        for side, files in enumerate((old, new)):
            files["torch/side"] = str(side)
            files["torch/m0.py"] = f"assert open(__file__[:-5] + 'side').read() == '{side}'"
        return find(old, new, **options)

    return run


def test_a_new_field_of_a_dataclass_is_applied_warm(wide_span):
    above = "import dataclasses\n@dataclasses.dataclass\nclass Plan:\n    x: int\n"
    old = ops("return Plan(x).x * 3", above=above)
    new = ops("plan = Plan(x, by=2)\nreturn plan.x * plan.by", above=f"{above}    by: int\n")
    change = wide_span(old, new)
    assert ("torch/ops.py", "scale") in guilty(change)
    assert change.proof == "both"


def test_a_hunk_that_needs_what_its_file_does_at_import_is_found(wide_span):
    above = "def make():\n    return %s\nSTATE = make()"
    old = ops("return x * STATE", above=above % "2")
    change = wide_span(old, ops("return x * STATE['by']", above=above % "{'by': 3}"))
    assert sorted(guilty(change)) == [("torch/ops.py", "make"), ("torch/ops.py", "scale")]


def test_hunks_that_cannot_be_tested_are_not_taken_for_a_native_cause(wide_span):
    body = "return x * {%r: %s}[open(__file__[:-6] + 'side').read()]"
    change = wide_span(ops(body % ("0", 2)), ops(body % ("1", 3)))
    assert change.lines == []
    assert "1 of them could not be tested" in change.notes[0]
    assert "native" not in change.notes[0]


def test_spare_workers_find_the_same_lines(find, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_JOBS", "6")
    change = find(ops("return x * 2"), ops("return x * 3", zero="0 * x"))
    assert guilty(change) == [("torch/ops.py", "scale")]
    assert change.proof == "both"
