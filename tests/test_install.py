"""What a user installs. The acceptance tests install it with its dependencies."""

import os
import sys
import zipfile
from pathlib import Path

from tests.support.installs import ROOT, build_wheel, output_of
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
# The editable install that runs these tests puts the checkout on the path, which a wheel does not.
USERS_SCRIPT = f"""\
import sys
sys.path = [folder for folder in sys.path if folder != {str(ROOT)!r}]
import engine, runners, service.models
import torchbisect

(cell,) = torchbisect.matrix("scatter_reduce_control", torch="2.8").cells
print(torchbisect.__file__, cell.result.outcome, engine.OWNER, runners.OWNER, service.models.OWNER)
"""


def test_the_wheel_has_one_top_level_name_and_works_beside_a_users_own(empty_index, tmp_path):
    site = tmp_path / "site"
    with zipfile.ZipFile(build_wheel(tmp_path / "dist")) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["torchbisect"]

    for name in ("engine.py", "runners/__init__.py", "service/models.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("OWNER = 'user'")
    empty_index.add(torch_wheel("2.8.0", files={"torch/__init__.py": TORCH}))
    variables = os.environ | {"PYTHONPATH": str(site)}
    output = output_of(sys.executable, "-c", USERS_SCRIPT, variables=variables)
    assert output == f"{site}/torchbisect/__init__.py pass user user user\n"
