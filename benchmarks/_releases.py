"""Tiny wheels named torch in a folder, and the settings that make torchbisect use only those."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path


def publish(versions: Iterable[str], folder: Path) -> dict[str, str]:
    """Returns the environment variables to set."""
    (wheels := folder / "wheels").mkdir()
    for version in versions:
        info = f"torch-{version}.dist-info"
        files = {
            "torch/__init__.py": f"__version__, minor = {version!r}, {version.split('.')[1]}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
        with zipfile.ZipFile(wheels / f"torch-{version}-py3-none-any.whl", "w") as wheel:
            for name, text in files.items():
                wheel.writestr(name, text)
    ours = {"HOME": folder / "home", "CACHE": folder / "cache", "RUNNER": "venv", "UPSTREAM": "off"}
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": os.devnull}
    return index | {f"TORCHBISECT_{name}": str(value) for name, value in ours.items()}
