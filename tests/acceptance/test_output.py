"""The output of real programs: logging, progress bars, ranks and checkpoints."""

from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.commands import cli_json

pytestmark = pytest.mark.real_torch

CASES = Path(__file__).parent.parent / "cases"
QUIET = Path(__file__).parent / "quiet"
FLAGS = ["--until", "release", "--only", "--device", "cpu"]
SAVES = """
import numpy, safetensors.torch, torch
print(torch.__version__, torch.version.cuda, "cuDNN", torch.backends.cudnn.version())
value = torch.arange(6.0).reshape(2, 3)
value[1, 0] += "2.8" in torch.__version__
state = {"t": value.T, "half": value.half(), "brain": value.bfloat16(), "long": value.long()}
more = {"p": torch.nn.Parameter(value), "array": value.numpy(), "score": numpy.float32(value[1, 0])}
torch.save(state | more, "a.pt")
numpy.savez_compressed("b.npz", t=numpy.asfortranarray(value.numpy()))
safetensors.torch.save_file({"brain": value.bfloat16()}, "c.safetensors")
"""


def test_a_training_script_that_only_logs_and_writes_files_gets_its_change():
    ends, command = ["--good", "2.6.0", "--bad", "2.7.1"], "python train.py --config c.yaml"
    project = ["--project", CASES / "training", "--", *command.split()]
    answer = cli_json("bisect", *ends, *FLAGS, *project)
    (change,) = answer["changes"]
    assert change["difference"].startswith("@@ stderr, first at epoch 0\n")
    assert "loss 0.4646" in change["difference"]
    assert "loss 0.5016" in change["difference"]
    assert {"runs/base/metrics.json", "runs/base/last.pt"} <= set(answer["compared"])


def test_the_ranks_of_torchrun_get_their_change():
    ends, command = (
        ["--good", "2.7.1", "--bad", "2.8.0"],
        "torchrun --nproc-per-node 2 ddp_train.py",
    )
    project = ["--project", CASES / "ddp", "--", *command.split()]
    (change,) = cli_json("bisect", *ends, *FLAGS, *project)["changes"]
    heading, *rows = change["difference"].split("\n")
    assert heading.startswith("@@ stdout of rank 0, first at epoch")
    assert {"-epoch 2 loss 0.60823", "+epoch 2 loss 0.60707"} <= set(rows)
    assert not any(row.startswith("@@") for row in rows)


def test_the_files_of_torch_numpy_and_safetensors_are_read(script):
    path = script(SAVES, "saves", header='dependencies = ["numpy", "safetensors", "packaging"]')
    (change,) = cli_json("bisect", path, "--good", "2.7.1", "--bad", "2.8.0", *FLAGS)["changes"]
    rows = set(change["difference"].split("\n"))
    assert {"+t[0, 1]: 4", "+score: 4", "+t[1, 0]: 4"} <= rows
    assert {f"+{name}[1, 0]: 4" for name in ("half", "brain", "long", "p", "array")} <= rows
    assert {row for row in rows if row[0] == "@"} == {"@@ a.pt", "@@ b.npz", "@@ c.safetensors"}


@pytest.mark.parametrize(
    ("good", "bad"), list(pairwise(["2.6.0", "2.7.1", "2.8.0", "2.9.1", "2.10.0", "2.11.0"]))
)
def test_a_script_that_acts_the_same_stays_quiet(good, bad):
    ends = ["--good", good, "--bad", bad]
    answer = cli_json("bisect", QUIET / "nothing_changes.py", *ends, *FLAGS, status=3)
    assert answer["changes"] == []
    assert "stdout" in answer["compared"]
