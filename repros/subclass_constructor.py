# /// script
# dependencies = []
# [tool.torchbisect]
# issue = "https://github.com/pytorch/pytorch/issues/183261"
# known-bad = "<2.13"
# ///
"""PyTorch: calling a tensor subclass's constructor inside a compiled function."""

import os

import torch

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


class Tagged(torch.Tensor):
    pass


def magnitude(values):
    return Tagged(values).abs()


values = torch.linspace(-1, 1, 6, device=device).reshape(2, 3)
compiled = torch.compile(magnitude, backend="aot_eager", fullgraph=True, dynamic=True)
torch.testing.assert_close(compiled(values), magnitude(values))
