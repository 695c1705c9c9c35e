"""Import the build once, to see that it loads and to leave its bytecode behind.

Usage: check_build.py [VERSION], where VERSION is what `torch.__version__` must be.
"""

import contextlib
import importlib
import sys


def main() -> None:
    found = str(importlib.import_module("torch").__version__)
    if sys.argv[1:] not in ([], [found]):
        sys.exit(f"it says that it is {found}")
    with contextlib.suppress(Exception):  # whether the compiler loads is for repros to find out
        importlib.import_module("torch._dynamo")


if __name__ == "__main__":
    main()
