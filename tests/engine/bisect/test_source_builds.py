import platform
import shutil
from pathlib import Path

import pytest

from tests.support.repository import Repository
from tests.support.wheels import torch_wheel
from torchbisect import bisect

NATIVE = f"py3-none-linux_{platform.machine()}"


@pytest.mark.skipif(
    bool(shutil.which("nvcc")) or Path("/usr/local/cuda").exists(), reason="this machine has CUDA"
)
def test_with_no_nvcc_a_build_for_cuda_is_refused_before_any_checkout(
    empty_index, script, gpus, tmp_path
):
    gpus()
    repository = Repository(tmp_path / "upstream")
    repository.commit("Start", {"torch/ops.py": ""})
    for version in ("2.7.0", "2.8.0"):
        commits = [repository.commit("Kernel", {"aten/kernel.cpp": version + n}) for n in "ab"]
        empty_index.add(torch_wheel(version, cuda="12.8", commit=commits[-1], tag=NATIVE))
    path = script("import torch; assert torch.release < (2, 8)")
    options = {"device": "cuda", "build": True, "steady": True, "until": "commit"}
    (change,) = bisect(path, repo=repository.folder, **options).changes
    assert "cannot be compiled for CUDA without nvcc" in " ".join(change.notes)
    assert list((tmp_path / "cache").glob("*/*-checkout")) == []
