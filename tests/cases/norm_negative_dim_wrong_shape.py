"""A compiled norm over a last dimension of size one (dim=-1) should drop that dimension, as
eager does.
"""

import torch


def magnitudes(points):
    return torch.linalg.vector_norm(points, dim=-1)


points = torch.ones(5, 2, 1)
got = torch.compile(magnitudes, backend="aot_eager_decomp_partition")(points)
assert got.shape == (5, 2), f"shape {tuple(got.shape)}, eager says (5, 2)"
