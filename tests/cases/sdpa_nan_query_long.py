"""Eager scaled_dot_product_attention on CPU (32 keys) should return NaN for a NaN query, not
hide it as zeros.
"""

import torch

torch.manual_seed(0)
keys, values = torch.rand(2, 1, 2, 32, 8)
queries = torch.full((1, 2, 32, 8), float("nan"))
out = torch.nn.functional.scaled_dot_product_attention(queries, keys, values)
assert out.isnan().all(), f"NaN query gave {int(out.isnan().sum())} NaN outputs of {out.numel()}"
