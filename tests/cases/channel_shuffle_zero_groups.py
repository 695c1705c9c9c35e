"""native_channel_shuffle with zero groups should raise a Python error, not kill the process."""

import torch

try:
    torch.native_channel_shuffle(torch.zeros(2, 6, 3), 0)
except (RuntimeError, ValueError):
    pass
else:
    raise AssertionError("zero groups was accepted")
