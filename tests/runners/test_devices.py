import os

import pytest

from runners import machine
from tests.support.commands import only, outcomes
from torchbisect import BadInputError, matrix


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """An nvidia-smi that lists two GPUs, as the real one prints them."""
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()
    lines = "".join(f"echo '{n}, GPU-{n}{n}, NVIDIA H100, 570.86.15'\n" for n in (0, 1))
    program.write_text(f"#!/bin/sh\n{lines}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    machine.gpus.cache_clear()
    yield
    machine.gpus.cache_clear()


def test_without_a_gpu_a_cuda_repro_is_a_skip_and_the_cuda_flag_an_error(index, script):
    path = script(options='device = "cuda"')
    assert only(matrix(path, torch="2.8")).outcome == "skip"
    with pytest.raises(BadInputError, match="no GPU"):
        matrix(path, torch="2.8", device="cuda")


def test_each_gpu_takes_one_run_at_a_time(index, script, two_gpus, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_JOBS", "4")
    body = f"""
        import os, time
        assert os.environ["TORCHBISECT_DEVICE"] == "cuda"
        claim = os.path.join({str(tmp_path)!r}, os.environ["CUDA_VISIBLE_DEVICES"])
        os.mkdir(claim)
        time.sleep(0.5)
        os.rmdir(claim)
    """
    assert outcomes(matrix([script(body, f"r{n}") for n in range(4)], torch="2.8")) == ["pass"] * 4


def test_a_result_on_one_device_is_not_reused_on_the_other(index, script, two_gpus):
    path = script("import os; assert os.environ['TORCHBISECT_DEVICE'] == 'cuda'")
    assert only(matrix(path, torch="2.8")).outcome == "pass"
    assert only(matrix(path, torch="2.8", device="cpu")).outcome == "fail"
