"""Inductor multiplies an int64 range in 32 bits.

https://github.com/pytorch/pytorch/issues/175966
"""

import torch


def nanoseconds():
    return torch.arange(8, dtype=torch.int64) * torch.tensor([10**9], dtype=torch.int64)


compiled = torch.compile(nanoseconds)()
assert torch.equal(compiled, nanoseconds()), compiled.tolist()
