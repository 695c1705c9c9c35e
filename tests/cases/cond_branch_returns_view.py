"""torch.cond with a branch that returns a view of its operand should trace as one graph and give
the chosen value. (The stricter aliasing check is intentional; the script states the old
contract.)
"""

import torch


def maybe_negate(keep, seq):
    return torch.cond(keep, lambda s: s.view(2, 2), lambda s: (-s).view(2, 2), (seq,))


got = torch.compile(maybe_negate, backend="eager", fullgraph=True)(
    torch.tensor(True), torch.arange(4.0)
)
assert got.tolist() == [[0.0, 1.0], [2.0, 3.0]], got
