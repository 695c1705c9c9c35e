"""The corpus on real torch, against what its reports and releases are known to do."""

import re

import pytest

from tests.support.commands import cli, cli_json

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

METADATA = "fail: guessed its metadata incorrectly"
SCALAR = "fail: _local_scalar_dense"
KNOWN = {  # on 2.7.1, 2.8.0 and 2.16.0
    "pina_label_tensor_backward": ["pass", METADATA, "fail: has no attribute 'script'"],
    "subclass_backward": ["pass", METADATA, METADATA],
    "subclass_constructor": ["fail: Unsupported", "fail: KeyError: class_type", "pass"],
    "pytensor_inc_subtensor": [SCALAR, SCALAR, "pass"],
    "tensordict_plain": ["pass", "pass", "pass"],
    "tensordict_batch_size": ["pass", "pass", "pass"],
    "tensordict_batch_size_device": ["timeout", "timeout", "pass"],
    "tensordict_device": ["timeout", "timeout", "pass"],
    "scatter_reduce_control": ["pass", "pass", "pass"],
}


def test_the_corpus_gives_its_known_results_and_a_repeat_runs_nothing():
    arguments = ["matrix", *KNOWN, "--torch", "2.7.1,2.8.0,2.16.0", "--device", "cpu"]
    cells = cli_json(*arguments)["cells"]
    for cell, known in zip(cells, (each for row in KNOWN.values() for each in row), strict=True):
        outcome, _, words = known.partition(": ")
        assert cell["outcome"] == outcome, cell
        assert cell["expected"] is True, cell
        assert words in (cell["signature"] or ""), cell
    assert all(cell["cached"] for cell in cli_json(*arguments)["cells"])


@pytest.mark.docker
def test_containers_give_the_same_outcomes_and_signatures_as_venvs(monkeypatch):
    monkeypatch.delenv("TORCHBISECT_IMAGE_PREFIX")  # real images take minutes, so they are kept

    def results(runner):
        cells = cli_json(
            "matrix", *KNOWN, "--torch", "2.7.1,2.8.0", "--device", "cpu", "--runner", runner
        )["cells"]
        assert {cell["runner"] for cell in cells} == {runner}
        return [
            (cell["repro"], cell["version"], cell["outcome"], cell["signature"]) for cell in cells
        ]

    assert results("docker") == results("venv")


def test_torch_scatter_compiles_and_fails_to_trace():
    (cell,) = cli_json("matrix", "torch_scatter_min", "--torch", "2.8.0", "--build")["cells"]
    assert cell["outcome"] == "fail"
    assert cell["signature"].startswith("TorchRuntimeError")
    assert "not allocated" in cell["signature"]


def test_the_pina_report_bisects_to_2_8_0_and_the_subclass_check():
    flags = ["--good", "2.7", "--bad", "2.8", "--verbose"]
    output = cli("bisect", "pina_label_tensor_backward", *flags).stdout
    assert output.startswith("torch 2.8.0 broke pina_label_tensor_backward. The release before it")
    assert "Regression: torch 2.7.1 (e2d141db) to 2.8.0 (a1cb3cc0)" in output
    assert "2.7.1 compiled no graph" in output
    first = re.search(r"(torch/\S+\.py):(\d+)", output)
    assert first[1] == "torch/_dynamo/variables/builder.py"
    assert 660 <= int(first[2]) <= 683


def test_the_tensordict_hang_bisects_to_two_nightlies_and_their_commit():
    flags = ["--package", "tensordict", "--torch", "2.7.1", "--bad", "0.8.3", "--good", "0.9.0"]
    (change,) = cli_json("bisect", "tensordict_batch_size_device", *flags)["changes"]
    before, after = change["before"], change["after"]
    assert change["direction"] == "fix"
    assert before["version"] == "2025.6.6"
    assert before["outcome"] == "timeout"
    assert after["version"] == "2025.6.7"
    assert after["commit"] == "5c98749"
