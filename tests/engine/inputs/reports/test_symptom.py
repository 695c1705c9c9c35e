"""What a report says that its author saw."""

import pytest

from tests.support.reports import TRACEBACK, fenced
from torchbisect.engine.inputs.reports.for_triage import draft_for_triage
from torchbisect.engine.inputs.reports.headers import Provenance

CODE = fenced("import torch\nprint(torch.ones(1))")
LOG = "V0318 10:00:01.000000 42 torch/_dynamo/guards.py:2811] [6/1] [__recompiles] Recompiling f"


def read(text):
    provenance = Provenance(stranger="a report")
    return draft_for_triage(text, "a.md", block=None, portable=True, provenance=provenance).reported


def shown(text):
    return fenced(text, "")


@pytest.mark.parametrize(
    ("report", "kind", "text"),
    [
        (CODE + shown(TRACEBACK), "error", "RuntimeError: it went wrong (see above)"),
        (f"# Adam raises KeyError: 'lr'\n{CODE}", "error", "KeyError: 'lr'"),
        (f"I get `ValueError: too few` at once.\n{CODE}", "error", "ValueError: too few"),
        (fenced("import torch\nf = torch.f()  # TypeError: no f"), "error", "TypeError: no f"),
        (
            CODE
            + shown(
                "[rank1]: torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n"
                "[rank1]: LoweringException: AssertionError: 3 > 2"
            ),
            "error",
            "AssertionError: 3 > 2",
        ),
        (CODE + shown("Segmentation fault (core dumped)"), "crash", "SIGSEGV"),
        (f"# It warns\n{CODE}" + shown("a.py:1: UserWarning: old"), "warning", "UserWarning: old"),
        (f"# It recompiles\n{CODE}{shown(LOG)}", "log", "recompiles: Recompiling f"),
        (f"# Bad sum\n{CODE}" + shown("a.py:1: UserWarning: old\nsum 3"), "output", "sum 3"),
        (
            f"{CODE}Expected:\n" + shown("n 1\nx 2") + "I get:\n" + shown("n 1\nx 3"),
            "output",
            "x 3",
        ),
        (f"{CODE}With 2.8:\n{shown('x 3')}With 2.7:\n{shown('x 2')}", "output", "x 3"),
        (fenced(">>> import torch\n>>> torch.f()\n(2, 5)"), "output", "(2, 5)"),
        (f"# f is slower\n{CODE}{shown('took 3 rounds')}", "time", "f is slower"),
        (f"# f hangs\n{CODE}", "hang", "f hangs"),
        (CODE + shown("PyTorch version: 2.8.0\nIs debug build: False"), None, ""),
        (fenced("import torch\nprint(torch.rand(1))") + shown("tensor([0.1234])"), None, ""),
        (fenced("import torch\nraise KeyError('ValueError: own')"), None, ""),
        (
            f"# f should raise an error\n{CODE}In eager:\n{shown(TRACEBACK)}",
            "wrong",
            "f should raise an error",
        ),
    ],
)
def test_the_symptom_is_read(report, kind, text):
    symptom = read(report).symptom
    assert (symptom.kind, symptom.text) == (kind, text)


@pytest.mark.parametrize(
    "log",
    [
        (
            "tests/test_a.py:8: in test_a\n    trainer.fit(net)\nt.py:5: in fit\n    handle(\n"
            "E   KeyError: x"
        ),
        (
            'Traceback (most recent call last):\n  File "a.py", line 2, in run\n'
            "    from lib.exporters.onnx import main_export\nKeyError: x"
        ),
        "    def test_a():\n        net = make(1)\n>       fit(net)\nE       KeyError: x",
    ],
)
def test_a_traceback_is_no_code(log):
    report = read(shown(log))
    assert (report.lacks, report.symptom.text) == ("The report has no code to run.", "KeyError: x")


def test_a_nightly_counts_as_the_release_that_it_led_to():
    assert read(f"My build is `2.7.0.dev20250221+rocm6.3`.\n{CODE}").torch == "2.7.0"
