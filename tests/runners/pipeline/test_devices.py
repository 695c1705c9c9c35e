import pytest

from tests.support.commands import only, outcomes
from tests.support.wheels import torch_wheel
from torchbisect import BadInputError, matrix


@pytest.fixture(autouse=True)
def _cuda_build(index):
    index.add(torch_wheel("2.10.0", reports="2.10.0+cu128", cuda="12.8"))


def test_a_build_that_the_driver_cannot_run_is_a_skip(script, gpus):
    gpus(driver="470.10")
    result = only(matrix(script(), torch="2.10"))
    assert (result.outcome, "needs driver 525" in result.reason) == ("skip", True)


def test_without_a_gpu_a_cuda_repro_is_a_skip_and_the_cuda_flag_an_error(index, script):
    path = script(options='device = "cuda"')
    assert only(matrix(path, torch="2.8")).outcome == "skip"
    with pytest.raises(BadInputError, match="no GPU"):
        matrix(path, torch="2.8", device="cuda")


def test_each_gpu_takes_one_run_at_a_time(index, script, gpus, tmp_path, monkeypatch):
    gpus(2)
    monkeypatch.setenv("TORCHBISECT_JOBS", "4")
    body = f"""
        import os, time
        assert os.environ["TORCHBISECT_DEVICE"] == "cuda"
        claim = os.path.join({str(tmp_path)!r}, os.environ["CUDA_VISIBLE_DEVICES"])
        os.mkdir(claim)
        time.sleep(0.5)
        os.rmdir(claim)
    """
    assert outcomes(matrix([script(body, f"r{n}") for n in range(4)], torch="2.10")) == ["pass"] * 4


def test_a_result_on_one_device_is_not_reused_on_the_other(index, script, gpus):
    gpus()
    path = script("import os; assert os.environ['TORCHBISECT_DEVICE'] == 'cuda'")
    assert only(matrix(path, torch="2.10")).outcome == "pass"
    assert only(matrix(path, torch="2.10", device="cpu")).outcome == "fail"
