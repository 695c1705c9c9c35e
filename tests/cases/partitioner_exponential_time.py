"""Compiling twelve rounds of row/column log-normalisation with gradients should take seconds,
not minutes.
"""

import torch


def balance(cost):
    rows = cost[:, 0]
    for _ in range(12):
        cols = (cost + rows[:, None]).logsumexp(0)
        rows = (cost + cols[None, :]).logsumexp(1)
    return rows.sum() + cols.sum()


cost = torch.zeros(5, 5, requires_grad=True)
torch.compile(balance, backend="aot_eager_decomp_partition")(cost).backward()
