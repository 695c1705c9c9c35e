import json
import subprocess
import sys

import pytest

from torchbisect.engine.bisect.operators.kernels import declared_kernels
from torchbisect.engine.bisect.operators.recording import Call
from torchbisect.runners.common.package_data import PROBE

TABLE = """\
- func: add.Tensor(Tensor self, Tensor other) -> Tensor
  structured_delegate: add.out
  dispatch:
    SparseCPU, SparseCUDA: add_sparse

# A comment
- func: add.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dispatch:
    CPU, CUDA: add_out

- func: add_all(Tensor self) -> Tensor
  dispatch:
    CPU: add_all_cpu
    CUDA: add_all_cuda

- func: norm(Tensor self) -> Tensor
"""


@pytest.mark.parametrize(
    ("function", "arguments", "kernels"),
    [
        ("add.Tensor", "float32[2]", ["structured_add_Tensor", "structured_add_out"]),
        ("add.Tensor", "float32[2] sparse_coo", ["add_sparse"]),
        ("add_all.default", "float32[2]", ["add_all_cpu"]),
        ("add_all.default", "float32[2] on cuda", ["add_all_cuda"]),
        ("norm.default", "float32[2]", ["norm"]),
        ("unknown.default", "float32[2]", []),
    ],
)
def test_only_the_kernels_of_the_calls_device_and_layout_are_named(function, arguments, kernels):
    call = Call(f"aten.{function.partition('.')[0]}", f"torch.ops.aten.{function}", arguments)
    assert declared_kernels(TABLE, call, "cuda") == kernels


@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_kernels_file_is_read_from_the_librarys_symbols(tmp_path, is_stripped):
    sources = {
        "Act.cpp": ("relu", "/build/aten/src/ATen/native/Act.cpp"),
        "Act.cpp.AVX2.cpp": ("relu_kernel", "/build/aten/src/ATen/native/cpu/Act.cpp"),
        "Quiet.cpp": ("quiet", "no path"),
        "Other.cpp": ("relu6", "/build/aten/src/ATen/native/Other.cpp"),
    }
    for name, (function, text) in sources.items():
        code = (
            f'namespace at::native {{ namespace {{ auto {function}() {{ return "{text}"; }} }} }}'
        )
        (tmp_path / name).write_text(code + f"auto use_{function} = at::native::{function};")
    (tmp_path / "torch" / "lib").mkdir(parents=True)
    (tmp_path / "torch" / "__init__.py").write_text("raise ImportError")
    flags = ["-shared", "-fPIC", "-o", "torch/lib/libtorch_cpu.so", *["-s"] * is_stripped]
    subprocess.run(["g++", *flags, *sources], cwd=tmp_path, check=True)
    command = [sys.executable, PROBE / "kernel_files.py", "found", "relu", "relu_kernel", "quiet"]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, check=True)
    files = {
        "relu": "aten/src/ATen/native/Act.cpp",
        "relu_kernel": "aten/src/ATen/native/cpu/Act.cpp",
        "quiet": "Quiet.cpp",
    }
    found = json.loads((tmp_path / "found" / "files.json").read_text())
    assert dict(found) == ({} if is_stripped else files)
