# /// script
# dependencies = []
# [tool.torchbisect]
# issue = "https://github.com/PINA-org/PINA/issues/621"
# known-bad = ">=2.8"
# ///
"""The PINA report with torch alone: the same backward, on an empty tensor subclass."""

import os

import torch

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


class Tagged(torch.Tensor):
    pass


@torch.compile(backend="aot_eager")
def energy(points):
    return (points * points).sum()


points = torch.linspace(0, 1, 5, device=device).as_subclass(Tagged).requires_grad_(True)
total = energy(points)
(slope,) = torch.autograd.grad(total, points, torch.ones_like(total), create_graph=True)
slope.pow(2).mean().backward()
