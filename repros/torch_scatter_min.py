# /// script
# dependencies = ["torch-scatter==2.1.2"]
# [tool.torchbisect]
# issue = "https://github.com/rusty1s/pytorch_scatter/issues/440"
# known-bad = "*"
# ///
"""torch-scatter: scatter_min has no fake kernel, so it cannot be traced."""

import os

import torch
from torch_scatter import scatter_min

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


@torch.compile(backend="aot_eager")
def group_minimum(values, groups):
    return scatter_min(values, groups, dim=0, dim_size=2)[0]


values = torch.tensor([3.0, 1.0, 4.0, 2.0], device=device)
groups = torch.tensor([0, 0, 1, 1], device=device)
assert group_minimum(values, groups).tolist() == [1.0, 2.0]
