"""argmax over the transpose of a tensor changed in place should give the same index compiled
(inductor) as in eager.
"""

import torch


def peak(grid):
    work = grid.clone()
    work.tanh_()
    return work.t().argmax()


grid = torch.zeros(4, 6)
grid[1, 4] = 1.0
want, got = peak(grid).item(), torch.compile(peak)(grid).item()
assert got == want, f"argmax {got}, eager says {want}"
