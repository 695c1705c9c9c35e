"""`--portable` on CUDA's memory counters and timing events."""

import pytest

from tests.support.reports import run_draft
from torchbisect.engine.inputs.reports.draft import draft_repro

MEMORY = """\
import time
import torch
def use(mib):
    data = b"x" * (mib * 2**20)
    time.sleep(0.3)
    return torch.cuda.memory_allocated(0)
before = torch.cuda.memory_allocated()
print((use(200) - before) / 2**20)
torch.cuda.reset_peak_memory_stats()
use(100)
print(f'''
{(torch.cuda.max_memory_allocated() - before) / 2**20:.1f}''')
"""
EVENTS = """\
import torch
from time import sleep
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
start.record()
sleep(0.05)
end.record()
end.synchronize()
print(start.elapsed_time(end))
"""
FAKE_TORCH = """\
from unittest.mock import Mock
cuda = Mock()
cuda.memory_allocated.return_value = 0
cuda.max_memory_allocated.return_value = 7 * 2**20
cuda.Event.return_value.elapsed_time.return_value = -1
"""


def numbers(code, device, folder):
    (folder / "torch.py").write_text(FAKE_TORCH)
    draft = draft_repro(code, "a.py", portable=True)
    ran = run_draft(draft, folder, TORCHBISECT_DEVICE=device)
    again = draft_repro(draft.source, "a.py")
    assert ran.stderr == ""
    assert draft.warnings == []
    assert again.changes == []
    assert again.warnings == []
    return list(map(float, ran.stdout.split()))


def test_on_the_cpu_memory_is_that_of_the_process_and_the_peak_can_be_reset(tmp_path):
    assert numbers(MEMORY, "cpu", tmp_path) == pytest.approx([200, 100], abs=10)


def test_on_the_cpu_events_give_milliseconds_of_wall_time(tmp_path):
    assert 50 <= numbers(EVENTS, "cpu", tmp_path)[0] < 20_000


def test_on_cuda_torch_is_still_asked(tmp_path):
    assert numbers(MEMORY + EVENTS, "cuda", tmp_path) == [0, 7, -1]
