# /// script
# dependencies = ["pytensor==2.27.1"]
# [tool.torchbisect]
# issue = "https://github.com/pymc-devs/pytensor/issues/1154"
# env = { PYTENSOR_FLAGS = "cxx=" }
# known-bad = "<2.14"
# ///
"""PyTensor: the constant index of IncSubtensor becomes a data-dependent scalar."""

import os

import pytensor
import pytensor.tensor as pt
import torch

device = os.environ.get("TORCHBISECT_DEVICE", "cpu")

vector = pt.vector("vector")
bump_last = pytensor.function([vector], vector[-1].inc(1), mode="PYTORCH")

# PyTensor's own torch.compile call tolerates the graph break, so compile what it generated.
generated = bump_last.vm.jit_fn.fn._torchdynamo_orig_callable
compiled = torch.compile(generated, backend="aot_eager", fullgraph=True)
(bumped,) = compiled(torch.zeros(3, dtype=torch.float64, device=device))
assert bumped.tolist() == [0, 0, 1], bumped
