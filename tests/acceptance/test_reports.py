"""Public reports, reworded in the form in which they were posted, on real torch."""

from pathlib import Path

import pytest

from tests.support.commands import cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]
POSTED = Path(__file__).parents[1] / "cases" / "posted"


@pytest.mark.parametrize(
    ("name", "searched", "verdict", "release"),
    [
        # https://github.com/Lightning-AI/pytorch-lightning/issues/21326
        ("lightning_leafspec_traceback", "2.2..2.13", "no_repro", "2.10.0"),
        # https://github.com/huggingface/optimum-onnx/issues/84
        ("optimum_import_inline_pip", "2.8.0,2.9.0", "regression", "2.9.0"),
        # https://github.com/pytorch/pytorch/pull/160389
        ("lbfgs_warning_ipython", "2.7.1..2.9", "fixed", "2.8.0"),
    ],
)
def test_a_report_gets_its_verdict_and_its_release(name, searched, verdict, release):
    answer = cli_json("triage", POSTED / f"{name}.md", "--torch", searched, "--verdict-only")
    assert answer["verdict"] == verdict
    assert answer["bisection"]["changes"][0]["after"]["version"] == release
