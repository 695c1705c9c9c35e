"""Choose between the CPU and a GPU."""

from collections.abc import Collection

from torchbisect.runners.common import machine
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.gpu_detection import GPU_WORDS
from torchbisect.runners.repro.repro import Repro


def choose_gpu(
    options: RunOptions, repros: Collection[Repro], progress: Progress
) -> machine.Gpu | None:
    """Return the GPU that the builds must suit, or None for the CPU's builds.

    Those are smaller, and exist for every release, whatever the driver.
    """
    gpu = None if options.device == "cpu" else next(iter(machine.gpus()), None)
    if options.device == "cuda" and not gpu:
        raise BadInputError("--device cuda: nvidia-smi finds no GPU. Use --device cpu.")
    on_cpu = [repro for repro in repros if gpu and not wants_gpu(repro, options)]
    if any(repro.header.options.device != "cpu" for repro in on_cpu):
        progress.notice("Repros that name no GPU run on the CPU. --device cuda uses the GPU.")
    return None if on_cpu and len(on_cpu) == len(repros) else gpu


def wants_gpu(repro: Repro, options: RunOptions) -> bool:
    if options.device != "auto":
        return options.device == "cuda"
    is_named = GPU_WORDS.search(repr([options.env, options.with_]).encode())
    return repro.header.options.device != "cpu" and bool(is_named or repro.may_use_gpu)
