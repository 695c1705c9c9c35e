"""torch.load with default arguments should give back a checkpoint that holds a plain Python
object. (The change of default is intentional; the script states the old contract.)
"""

import argparse
import io

import torch

blob = io.BytesIO()
torch.save({"opts": argparse.Namespace(lr=0.5), "w": torch.arange(3)}, blob)
blob.seek(0)
assert torch.load(blob)["opts"].lr == 0.5
