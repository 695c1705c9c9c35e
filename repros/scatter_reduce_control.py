# /// script
# dependencies = []
# [tool.torchbisect]
# issue = "https://github.com/rusty1s/pytorch_scatter/issues/440"
# ///
"""The control for torch_scatter_min: torch's own scatter_reduce should compile and pass."""

import os

import torch

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


@torch.compile(backend="aot_eager", fullgraph=True)
def group_minimum(values, groups):
    return values.new_zeros(2).scatter_reduce(0, groups, values, "amin", include_self=False)


values = torch.tensor([3.0, 1.0, 4.0, 2.0], device=device)
groups = torch.tensor([0, 0, 1, 1], device=device)
assert group_minimum(values, groups).tolist() == [1.0, 2.0]
