"""Install this checkout as a user would, with its dependencies from the user's index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
_USERS_VARIABLES = dict(os.environ)  # as they are before a test points them at its own index


def output_of(*command, variables=None):
    return subprocess.check_output(command, env=variables, text=True)


def uv(*arguments):
    output_of(find_uv_bin(), "--quiet", *arguments, variables=_USERS_VARIABLES)


def build_wheel(folder, checkout=ROOT):
    """uv builds the sdist first, and the wheel from that."""
    uv("build", checkout, "--out-dir", folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install_torchbisect(source, folder):
    """Gives the command. `source` is "wheel" or "git", and is gone afterwards."""
    copy, venv = folder / "copy", folder / "venv"
    ignored = shutil.ignore_patterns(".git", ".nox", ".venv", ".*_cache", "__pycache__")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=ignored)
    if source == "wheel":
        package = build_wheel(folder / "dist", copy)
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            output_of(*git, *arguments)
        package = f"git+{copy.as_uri()}"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "-c", ROOT / "constraints.txt", package)
    shutil.rmtree(copy)
    return venv / "bin" / "torchbisect"
