# /// script
# dependencies = ["tensordict==0.8.3"]
# [tool.torchbisect]
# issue = "https://github.com/pytorch/tensordict/issues/1336"
# timeout = 60
# known-bad = [{ torch = "<2.9", with = "tensordict<0.9" }]
# ///
"""TensorDict: a TensorClass with a non-tensor field, made under compile with both options."""

import os

import torch
from tensordict import TensorClass

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


class Sample(TensorClass["nocast"]):
    points: torch.Tensor
    step: int


@torch.compile(backend="aot_eager")
def doubled(points):
    return Sample(points=points, step=1, batch_size=[4], device=device).points * 2


points = torch.ones(4, 5, device=device)
torch.testing.assert_close(doubled(points), points * 2)
