"""An export of unfold with dynamic height and width, from a forward(*args), should survive
run_decompositions() and run.
"""

import torch
from torch.export import Dim, export


class Patches(torch.nn.Module):
    def forward(self, *images):
        return torch.nn.functional.unfold(images[0], 3, stride=2, padding=1, dilation=2)


img = torch.randn(1, 2, 12, 14)
prog = export(Patches(), (img,), dynamic_shapes=(({2: Dim.AUTO, 3: Dim.AUTO},),))
torch.testing.assert_close(prog.run_decompositions({}).module()(img), Patches()(img))
