import re
import threading

import pytest

from tests.support.commands import wait_until
from torchbisect.caller import Caller
from torchbisect.engine.bisect.request import Request
from torchbisect.runners.options import RunOptions
from torchbisect.subject import Subject
from torchbisect.terminal import live

WAITS = """
    import os, time, torch
    while torch.release >= (2, 8) and not os.path.exists({gate!r}):
        time.sleep(0.02)
"""


def run_matrix(subject, progress):
    Caller(RunOptions(), None, progress, progress.watch).matrix(subject, "2.7,2.8", None)


def run_bisect(subject, progress):
    request = Request(good="2.7", bad="2.8", steady=True)
    Caller(RunOptions(check="exit"), None, progress).bisect(subject, request)


@pytest.mark.parametrize(
    ("work", "how_far"),
    [
        (run_matrix, "1 of 2 cells are done"),
        (run_bisect, "The release rung has tested 1 of 2 builds"),
    ],
)
def test_a_long_step_keeps_printing_into_a_pipe(
    index, script, tmp_path, monkeypatch, capsys, work, how_far
):
    assert live.HEARTBEAT_SECONDS <= 30
    monkeypatch.setattr(live, "HEARTBEAT_SECONDS", 0.05)
    gate, printed = tmp_path / "gate", []
    subject = Subject([str(script(WAITS.format(gate=str(gate))))])
    line = re.compile(rf"\[\d+ s] {how_far}\. Now: run repro on torch 2\.8\.0 \(\d+ s\)")

    def has_repeated():
        printed.append(capsys.readouterr().err)
        return len(line.findall("".join(printed))) >= 3

    with live.TerminalProgress() as progress:
        thread = threading.Thread(target=work, args=(subject, progress))
        thread.start()
        try:
            wait_until(has_repeated)
        finally:
            gate.touch()
            thread.join()
