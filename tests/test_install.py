from tests.support.installs import install_torchbisect, output_of
from tests.support.wheels import torch_wheel

# Just what scatter_reduce_control calls. The acceptance tests run it on real torch.
TORCH = """\
from array import array
from torch.version import __version__

def tensor(values, device):
    return values

def compile(**options):
    return lambda function: lambda values, groups: array("d", [1.0, 2.0])
"""


def test_the_wheel_runs_the_corpus_outside_the_checkout(empty_index, tmp_path):
    empty_index.add(torch_wheel("2.8.0", files={"torch/__init__.py": TORCH}))
    program = install_torchbisect("wheel", tmp_path)
    output = output_of(program, "matrix", "scatter_reduce_control", "--torch", "2.8")
    assert "1 cell: 1 pass." in output
