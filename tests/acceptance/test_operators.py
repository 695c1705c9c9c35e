"""The operator rung on real releases."""

import textwrap
from pathlib import Path

import pytest

from tests.acceptance.test_cases import CASES
from tests.support.commands import cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

QUIET = Path(__file__).parent / "quiet"
FLAGS = ["--device", "cpu", "--steady"]
START = "import torch\nimport torch.nn.functional as F\n"

# Each has two neighbouring releases, a check, the guilty operator, and the repro after START.
REAL = {
    "last digits differ first": (
        "2.7.1,2.8.0",
        "output",
        "aten.hardswish_backward",
        """
        x = torch.randn(40, 100, requires_grad=True)
        hidden = F.selu(F.elu(x)) * 3
        steps = hidden + (hidden.round() - hidden).detach()
        F.hardswish(steps).sum().backward()
        print(f"{x.grad.norm():.1f}")
        """,
    ),
    "an optimizer's steps": (
        "2.7.1,2.8.0",
        "output",
        "aten.hardswish_backward",
        """
        weights = [torch.full((5,), 3.0, requires_grad=True), torch.randn(99, requires_grad=True)]
        optimizer = torch.optim.SGD(weights, lr=0.1, momentum=0.9, foreach=True)
        for _ in range(4):
            optimizer.zero_grad()
            (F.elu(weights[1]).sum() + F.hardswish(weights[0]).sum()).backward()
            optimizer.step()
        print(weights[0].data)
        """,
    ),
    "the last digits are the bug": (
        "2.7.1,2.8.0",
        "exit",
        "aten.elu",
        """
        x = torch.linspace(-0.01, -0.001, 256)
        assert (F.elu(x) / torch.expm1(x) - 1).abs().max() < 1e-6
        """,
    ),
    "a derivative formula": (
        "2.9.1,2.10.0",
        "exit",
        "aten.atan2",
        """
        x = torch.tensor([0.0, 1.0], requires_grad=True)
        torch.atan2(x * 2, x.sin()).sum().backward()
        assert x.grad.isfinite().all()
        """,
    ),
    "a derivative that raises": (
        "2.12.1,2.13.0",
        "exit",
        "aten.nextafter",
        """
        x = torch.rand(3, requires_grad=True)
        torch.nextafter(x.exp(), torch.ones(3)).sum().backward()
        """,
    ),
    "a composite that decomposes otherwise": (
        "2.5.1,2.6.0",
        "exit",
        "aten.rms_norm",
        """
        hidden = torch.nn.RMSNorm(40, dtype=torch.half)((torch.rand(3, 40) * 900).half())
        assert hidden.abs().max() > 0.5
        """,
    ),
    "NaN in a transposed bf16 tensor": (
        "2.5.1,2.6.0",
        "output",
        "aten.softshrink",
        """
        x = torch.randn(30, 20).bfloat16()
        x[3, 4] = torch.nan
        print(F.softshrink(x.t()).isnan().sum())
        """,
    ),
    "unseeded and in place, on a view": (
        "2.6.0,2.7.0",
        "output",
        "aten.exponential_",
        """
        table = torch.zeros(6, 4)
        table[1:, ::2].exponential_()
        print(table.sum())
        """,
    ),
    "an out= argument": (
        "2.6.0,2.7.0",
        "output",
        "aten.multinomial",
        """
        chosen = torch.empty(30, 2, dtype=torch.long)
        torch.multinomial(torch.rand(30, 9), 2, out=chosen)
        print(chosen.sum())
        """,
    ),
    "only the generator's state matters": (
        "2.6.0,2.7.0",
        "output",
        "aten.multinomial",
        """
        torch.multinomial(torch.tensor([0.0, 1.0, 0.0]), 1)
        print(torch.rand(2))
        """,
    ),
    "an error after harmless random numbers": (
        "2.6.0,2.7.0",
        "exit",
        "aten.lerp",
        """
        x = F.dropout(torch.rand(100))
        torch.lerp(x, x + 1, torch.tensor(0.5, dtype=torch.double))
        """,
    ),
    "an error that becomes a crash": (
        "2.7.1,2.8.0",
        "exit",
        "aten.arange",
        """
        try:
            torch.arange(0, F.elu(torch.randn(99)).numel(), 0.5, dtype=torch.int64)
        except RuntimeError:
            pass
        """,
    ),
    "a compiled function that differs without the compiler too": (
        "2.5.1,2.6.0",
        "exit",
        "aten.softshrink",
        """
        shrink = torch.compile(lambda x: F.softshrink(x) + 1, backend="eager")
        assert shrink(torch.full([3], torch.nan)).isnan().all()
        """,
    ),
}
# The repro itself replaces a kernel on the newer release, so no script of one call can differ.
PLANTED = {
    "a view": ("diagonal", "lambda x, *rest: x.as_strided([3], [1])", "x.diagonal().sum()"),
    "a list of tensors, in place": (
        "_foreach_neg_",
        "lambda tensors: [each.mul_(-2) for each in tensors] and None",
        "torch._foreach_neg_([x[0], x[1]]), x.sum()",
    ),
    "the second of two results": (
        "aminmax",
        "lambda x, **options: (x.min(), x.min())",
        "F.elu(x).aminmax().max",
    ),
}


def bisected(path, pair, *flags):
    return cli_json("bisect", path, "--torch", pair, *FLAGS, *flags)["changes"]


def written(script, body):
    return script(START + textwrap.dedent(body))


def assert_confirmed(change, name):
    (operator,) = change["operators"]
    assert operator["name"] == name, operator
    assert operator["confirmed"] is True, operator
    assert len(operator["repro"].splitlines()) <= 12
    return operator


@pytest.mark.parametrize(
    ("path", "pair", "check", "name", "file"),
    [
        (QUIET / "sampled_tokens.py", "2.6.0,2.7.0", "output", "multinomial", "Distributions"),
        (
            QUIET / "hardswish_gradient.py",
            "2.7.1,2.8.0",
            "output",
            "hardswish_backward",
            "Activation",
        ),
        (QUIET / "dropout_training_step.py", "2.6.0,2.7.0", "time", "bernoulli_", "Distributions"),
        *(
            (
                CASES / "sdpa_nan_query_long.py",
                pair,
                "exit",
                "_scaled_dot_product_flash_attention_for_cpu",
                "attention",
            )
            for pair in ("2.4.1,2.5.0", "2.5.1,2.6.0")
        ),
        (
            CASES / "channel_shuffle_zero_groups.py",
            "2.7.1,2.8.0",
            "exit",
            "native_channel_shuffle",
            "ChanelShuffle",
        ),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_a_native_change_ends_at_its_operator(path, pair, check, name, file, tmp_path):
    (change,) = bisected(path, pair, "--check", check)
    operator = assert_confirmed(change, f"aten.{name}")
    assert operator["files"][0].endswith(f"/{file}.cpp")
    (tmp_path / "one_call.py").write_text(operator["repro"])
    (again,) = bisected(tmp_path / "one_call.py", pair, "--check", check, "--until", "release")
    assert again["direction"] == change["direction"]


@pytest.mark.parametrize("case", REAL)
def test_other_kinds_of_change_end_at_their_operators(case, script):
    pair, check, name, body = REAL[case]
    (change,) = bisected(written(script, body), pair, "--check", check, "--skip", "lines")
    assert_confirmed(change, name)


@pytest.mark.parametrize("case", PLANTED)
def test_a_swap_names_the_operator_but_only_its_script_confirms_it(case, script):
    name, kernel, printed = PLANTED[case]
    body = f"""
    library = torch.library.Library("aten", "IMPL")
    if torch.__version__ >= "2.8":
        library.impl("{name}", {kernel}, "CPU")
    x = F.elu(torch.randn(99))[:9].view(3, 3)
    print({printed})
    """
    (change,) = bisected(written(script, body), "2.7.1,2.8.0", "--check=output", "--skip=lines")
    (operator,) = change["operators"]
    found = operator["name"], operator["proof"], operator["confirmed"], operator["repro"]
    assert found == (f"aten.{name}", "swap", False, "")


def test_operators_that_differ_are_not_blamed_for_another_cause(script):
    body = """
    x = torch.full([3], 3.0, requires_grad=True)
    (F.elu(torch.randn(99)).sum() + F.hardswish(x).sum()).backward()
    assert torch.__version__ < "2.8"
    """
    (change,) = bisected(written(script, body), "2.7.1,2.8.0", "--skip", "lines")
    assert change["operators"] == []
    assert any(note.startswith("No operator is blamed") for note in change["notes"])


def test_a_python_change_that_calls_other_operators_gets_both_answers(script):
    body = "assert F.lp_pool1d(torch.tensor([[1.0, 5.0]]), torch.inf, 2).item() == 5"
    (change,) = bisected(written(script, body), "2.12.1,2.13.0")
    assert change["lines"][0]["file"] == "torch/nn/functional.py"
    (operator,) = change["operators"]
    assert operator["function"] == "torch.nn.functional.lp_pool1d"
    assert operator["confirmed"] is True
    assert "aten.max_pool" in operator["difference"]


def test_a_python_change_that_calls_no_other_operator_costs_two_runs():
    (change,) = bisected(CASES / "load_weights_only_default.py", "2.5.1,2.6.0")
    assert change["lines"]
    assert change["operators"] == []
    assert change["rungs"][-1]["runs"] == 2


def test_a_change_that_needs_the_compiler_is_skipped_with_that_reason():
    (change,) = bisected("subclass_backward", "2.7.1,2.8.0", "--skip", "lines")
    assert "torch.compile" in change["rungs"][-1]["reason"]


def test_a_repro_that_notices_the_recording_is_skipped(script):
    body = """
    modes = torch._C._len_torch_dispatch_stack() + torch._C._len_torch_function_stack()
    assert modes or torch.__version__ < "2.8"
    """
    (change,) = bisected(written(script, body), "2.7.1,2.8.0", "--skip", "lines")
    assert "acts differently on torch 2.8.0" in change["rungs"][-1]["reason"]


def test_the_budget_ends_the_rung():
    flags = ["--check", "output", "--skip", "lines", "--budget", "0.5"]
    (change,) = bisected(QUIET / "hardswish_gradient.py", "2.7.1,2.8.0", *flags)
    assert change["rungs"][-1]["reason"] == "its budget of 0.5 s ran out (--budget)"


def test_a_test_of_a_project_ends_at_its_operator(tmp_path):
    project = tmp_path / "project"
    (project / "requirements.txt").write_text("torch\npytest\n")
    test = "def test_nan():\n    assert F.softshrink(torch.tensor(torch.nan)).isnan()\n"
    (project / "test_shrink.py").write_text(START + test)
    flags = ["--torch", "2.5.1,2.6.0", *FLAGS, "--skip", "lines"]
    (change,) = cli_json("bisect", "--project", project, *flags)["changes"]
    assert assert_confirmed(change, "aten.softshrink")["place"] == "project/test_shrink.py:4"
