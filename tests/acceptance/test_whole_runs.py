"""The processes, the compile time and the counts of a run, on real torch 2.8.0."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings

pytestmark = [pytest.mark.acceptance, pytest.mark.real_torch]

FLAGS = ["--torch=2.8.0", "--device=cpu"]
SPAWNED_LOADER = """
    import torch.multiprocessing, torch.utils.data

    class Samples(torch.utils.data.Dataset):
        def __len__(self): return 2
        def __getitem__(self, number): raise KeyError(f"sample {number}")

    def train(rank):
        list(torch.utils.data.DataLoader(Samples(), num_workers=1))

    if __name__ == "__main__":
        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
"""
# With dynamic shapes, the backward graph is compiled inside the forward one's timer.
SLOW_PASS = """
    import time, torch, torch._inductor.config

    torch._inductor.config.fx_graph_cache = False
    torch._inductor.config.post_grad_custom_post_pass = lambda graph: time.sleep(3)
    x = torch.ones(4, 5, requires_grad=True)
    torch.compile(lambda x: x.sum(), dynamic=True)(x).backward()
    time.sleep(2)
    if RESETS:
        torch.compiler.reset()
"""
BREAKS = """
    import torch

    @torch.compile(backend="eager", dynamic=False)
    def step(x):
        x = x + 1
        torch._dynamo.graph_break()
        return x * 2

    step(torch.ones(2))
    step(torch.ones(3))
    torch.compiler.reset()
"""


def measured(path, check):
    cli("matrix", path, *FLAGS, f"--check={check}", "--baseline=2.8.0")
    with Store(load_settings()) as store:
        results = store.results_of(path.stem, 0, 10)
    return next(each.samples for each in results if each.conditions.is_measured)


def test_under_torchrun_the_error_is_the_ranks_own(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "cases/ddp/ddp_train.py", tmp_path / "project")
    command = ["torchrun", "--nproc-per-node", "2", "ddp_train.py", "0.60823"]
    (cell,) = cli_json("matrix", *FLAGS, "--project=.", "--", *command, status=1)["cells"]
    assert cell["signature"] == "AssertionError: final loss <float> is off the golden value"


def test_the_error_of_a_loader_in_a_spawned_process_is_the_datasets(script):
    (cell,) = cli_json("matrix", script(SPAWNED_LOADER, "loader"), *FLAGS, status=1)["cells"]
    assert cell["signature"] == "KeyError: 'sample 0'"


@pytest.mark.parametrize("resets", [False, True])
def test_each_second_is_either_run_time_or_compile_time(script, resets):
    (sample,) = measured(script(SLOW_PASS.replace("RESETS", str(resets)), f"slow{resets}"), "time")
    assert 0 < sample.run_seconds < sample.compile_seconds


def test_graphs_breaks_and_recompiles_are_counted_across_a_reset(script):
    samples = measured(script(BREAKS, "breaks"), "compile")
    assert {(each.graphs, each.graph_breaks, each.recompiles) for each in samples} == {(4, 2, 2)}
