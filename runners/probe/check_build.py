"""Import the build once, to see that it loads and to leave its bytecode behind.

Usage: check_build.py VERSION COMMIT, which are what torch must say of itself, unless empty.
"""

import gc
import importlib
import os
import sys


def main() -> None:
    gc.disable()
    torch = importlib.import_module("torch")
    facts = [torch.__version__, getattr(sys.modules.get("torch.version"), "git_version", None)]
    for expected, found in zip(sys.argv[1:], facts):
        if expected and found and expected != str(found):
            sys.exit(f"it is {found} and not {expected}. If its wheel was replaced, use --refresh.")
    os._exit(0)  # the collector and the shutdown take a quarter of the time, and show nothing


if __name__ == "__main__":
    main()
