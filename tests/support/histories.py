"""Releases of torch with a planned history of bugs."""

import pytest

from tests.support.wheels import torch_wheel

BUGS = {
    "A": "raise RuntimeError('Cannot fuse a view with its aliased input node')",
    "a": "raise RuntimeError('The scheduler was unable to fuse view and aliased input node')",
    "B": "raise RuntimeError('expected a contiguous tensor')",
    "H": "time.sleep(60)",
    "S": "raise SystemExit(125)",
    ".": "pass",
}
VERSIONS = ["2.6.0", "2.7.0", "2.7.1", "2.8.0", "2.9.0", "2.9.1"]


@pytest.fixture
def history(empty_index, script):
    """Publishes one release for each letter, whose `torch.op` has the bug of that letter."""

    def publish(letters, versions=VERSIONS, before=""):
        for version, letter in zip(versions, letters, strict=True):
            op = f"import time\ndef op():\n    {BUGS[letter]}\n"
            empty_index.add(torch_wheel(version, files={"torch/ops.py": op}))
        return script(f"{before}\nfrom torch.ops import op\nop()")

    return publish
