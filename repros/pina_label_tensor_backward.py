# /// script
# dependencies = ["pina-mathlab==0.2.2"]
# [tool.torchbisect]
# issue = "https://github.com/PINA-org/PINA/issues/621"
# known-bad = ">=2.8"
# ///
"""PINA: backward through the gradient of a compiled function of a LabelTensor."""

import os

import torch
from pina import LabelTensor
from pina.operator import grad

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")


@torch.compile(backend="aot_eager")
def energy(points):
    return (points * points).sum(dim=1, keepdim=True)


points = LabelTensor(torch.linspace(0, 1, 5, device=device).reshape(-1, 1), ["x"])
points.requires_grad_(True)
field = energy(points).as_subclass(LabelTensor)
field.labels = ["u"]
slope = grad(field, points)
slope.pow(2).mean().backward()
