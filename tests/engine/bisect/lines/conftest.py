import pytest

from tests.engine.bisect.lines.builds import REPRO
from tests.support.wheels import torch_wheel
from torchbisect import bisect


@pytest.fixture
def find(empty_index, script):
    def run(old, new, repro=REPRO, **options):
        for version, code in (("2.7.0", old), ("2.8.0", new)):
            files = {"torch/ops.py": code} if isinstance(code, str) else code
            empty_index.add(torch_wheel(version, files=files))
        (change,) = bisect(script(repro), steady=True, **options).changes
        return change

    return run
