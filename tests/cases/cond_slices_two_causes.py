"""torch.cond whose branches return slices of an operand should trace as one graph and give the
chosen slice. (The stricter aliasing check is intentional; the script states the old contract.)
"""

import torch


def pick_end(use_head, seq):
    return torch.cond(use_head, lambda s: s[:2], lambda s: s[2:], (seq,))


got = torch.compile(pick_end, backend="eager", fullgraph=True)(
    torch.tensor(False), torch.arange(4.0)
)
assert got.tolist() == [2.0, 3.0], got
