"""Compiled vector_norm of a one-element half-precision tensor should fill an out= tensor of the
same dtype.
"""

import torch


def length_into(vec, dest):
    return torch.linalg.vector_norm(vec, out=dest)


dest = torch.zeros((), dtype=torch.bfloat16)
torch.compile(length_into, backend="aot_eager")(torch.full((1,), -3.0, dtype=torch.bfloat16), dest)
assert dest.item() == 3.0, dest
