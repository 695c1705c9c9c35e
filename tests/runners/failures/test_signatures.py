"""`data/real_failures.json` has exception chains of real runs, with their innermost frames."""

import json
import traceback
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from torchbisect.runners.failures.failure import Failure, Frame, Raised
from torchbisect.runners.failures.same_bug import same_bug
from torchbisect.runners.failures.signature import signature
from torchbisect.runners.failures.tracebacks import parse_traceback

REAL = {
    name: {
        v: TypeAdapter(Failure).validate_python({"kind": "exception", "chain": c})
        for v, c in chains.items()
    }
    for name, chains in json.loads(
        (Path(__file__).parents[2] / "data/real_failures.json").read_text()
    ).items()
}


def raised(message, kind="RuntimeError", line=None):
    frames = (Frame("repro.py", line, "<module>", "assert x == y", in_repro=True),) if line else ()
    return Failure("exception", (Raised(kind, message, frames),))


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("subclass_constructor", "2.8.0", "InternalTorchDynamoError: KeyError: class_type"),
        ("export_guard_fn_name_error", "2.9.1", "NameError: name 'L' is not defined"),
        (
            "norm_negative_dim_wrong_shape",
            "2.8.0",
            "AssertionError: shape (5, 2, 1), eager says (5, 2)",
        ),
        (
            "vector_norm_out_single_element",
            "2.8.0",
            (
                "TorchRuntimeError: RuntimeError: Expected out tensor to have dtype torch.float32 "
                "but got torch.bfloat16 instead"
            ),
        ),
        (
            "load_weights_only_default",
            "2.6.0",
            (
                "UnpicklingError: Weights only load failed. <- UnpicklingError: Unsupported "
                "global: GLOBAL argparse.Namespace was not an allowed global by default."
            ),
        ),
    ],
)
def test_a_real_failure_is_cut_to_its_cause(name, version, expected):
    assert signature(REAL[name][version]) == expected


@pytest.mark.parametrize(
    ("name", "bugs"),
    [
        ("cond_branch_returns_view", [["2.8.0", "2.9.1", "2.10.0", "2.12.1", "2.13.0", "2.16.0"]]),
        ("cond_slices_two_causes", [["2.7.1"], ["2.8.0", "2.9.1", "2.10.0", "2.12.1", "2.16.0"]]),
        ("load_weights_only_default", [["2.6.0", "2.7.1", "2.8.0", "2.13.0", "2.16.0"]]),
        ("export_guard_fn_name_error", [["2.4.1"], ["2.9.1"]]),
        ("subclass_constructor", [["2.4.1"], ["2.6.0", "2.7.1"], ["2.8.0", "2.10.0", "2.12.1"]]),
        (
            "pytensor_inc_subtensor",
            [["2.2.0", "2.4.1", "2.6.0", "2.7.1", "2.9.1", "2.10.0", "2.13.0"]],
        ),
    ],
)
def test_real_rewordings_are_one_bug_and_real_other_causes_are_not(name, bugs):
    members = [(number, version) for number, bug in enumerate(bugs) for version in bug]
    for bug, version in members:
        for other_bug, other in members:
            assert same_bug(REAL[name][version], REAL[name][other]) is (bug == other_bug), (
                version,
                other,
            )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("bad <Foo object at 0x7f3a9c0012d0>", "bad <Foo object at 0x55d1e2>"),
        ("cannot load /tmp/tmpab12/k.so: no", "cannot load /tmp/torchinductor_x/c7/other.so: no"),
        ("\x1b[1mbold\x1b[0m claim", "bold claim"),
        ("guard on s0 < u1", "guard on s77 < u0"),
        ("buf3 reads arg0_1", "buf12 reads arg4_1"),
        (
            'ASSERT FAILED at "/pytorch/engine.cpp":1084',
            'ASSERT FAILED at "/pytorch/engine.cpp":1131',
        ),
        ("differs by 0.123456", "differs by 3.1e-05"),
        ("\nthe line is\nwrapped here.\n\nshape: 1", "the line is wrapped here."),
        ("it broke\nSet TORCHDYNAMO_VERBOSE=1 for more", "it broke\n  Hint: try again"),
        ("in /a/lib/site-packages/torch/x.py", "in /opt/b/site-packages/torch/x.py"),
    ],
)
def test_noise_does_not_reach_the_signature(first, second):
    assert signature(raised(first)) == signature(raised(second))
    assert same_bug(raised(first), raised(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (raised("'a'", "KeyError"), raised("'b'", "KeyError")),
        (raised("bug 1"), raised("bug 2")),
        (raised("no", "TypeError"), raised("no", "ValueError")),
        (
            raised("module 'torch.jit' has no attribute 'script'"),
            raised("module 'torch.jit' has no attribute 'trace'"),
        ),
        (
            raised("no lowering for the op aten.sort.default"),
            raised("there is no lowering found for op aten.topk"),
        ),
        (
            raised("Tensor-likes are not close!", line=3),
            raised("Tensor-likes are not close!", line=9),
        ),
        (Failure("signal", signal="SIGFPE"), Failure("signal", signal="SIGSEGV")),
        (Failure("signal", signal="SIGKILL"), Failure("memory")),
        (
            Failure("exit", status=1, last_words="too slow"),
            Failure("exit", status=1, last_words="wrong value"),
        ),
    ],
)
def test_other_bugs_are_told_apart(first, second):
    assert not same_bug(first, second)


def test_a_bare_assert_is_known_by_its_code():
    assert signature(raised("", "AssertionError", line=3)) == "AssertionError: assert x == y"


def test_an_exception_that_was_only_being_handled_is_no_cause():
    chain = (
        Raised("ValueError", "the real trouble"),
        Raised("KeyError", "'cache miss'", link="context"),
    )
    assert signature(Failure("exception", chain)) == "ValueError: the real trouble"


def test_a_printed_chain_is_read_back_past_earlier_tracebacks_and_later_hints():
    def printed(error, cause=None):
        try:
            raise error from cause
        except type(error):
            return "".join(traceback.format_exception(error))

    inner = KeyError("key")
    log = (
        printed(inner)
        + "carrying on\n"
        + printed(TypeError("\nsecond line"), inner)
        + "\nSet TORCH_LOGS\n"
    )
    chain = parse_traceback(log)
    assert [(each.type, each.link) for each in chain] == [
        ("TypeError", "raised"),
        ("KeyError", "cause"),
    ]
    assert signature(Failure("exception", chain)) == "TypeError: second line <- KeyError: 'key'"
