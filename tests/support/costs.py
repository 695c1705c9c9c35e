"""Releases of torch whose one function prints, sleeps or allocates as planned."""

import textwrap

import pytest

from tests.support.wheels import torch_wheel

VERSIONS = ["2.6.0", "2.7.0", "2.7.1", "2.8.0", "2.9.0", "2.9.1"]
CALL = "import torch\nfrom torch.ops import op\nop()"


@pytest.fixture
def releases(empty_index, script):
    """Publishes a release for each value, with that value put into the body of `torch.ops.op`."""

    def publish(body, values, repro=CALL, versions=VERSIONS, **header):
        for version, value in zip(versions, values, strict=False):
            code = textwrap.indent(body.replace("VALUE", repr(value)), "    ")
            files = {"torch/ops.py": f"import time, warnings\ndef op():\n{code}\n"}
            empty_index.add(torch_wheel(version, files=files))
        return script(repro, **header)

    return publish
