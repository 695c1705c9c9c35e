"""Build a wheel from an unpacked source package, with this environment's own torch.

Usage: build_wheel.py SOURCE OUTPUT BACKEND [BACKEND_PATH ...]
"""

import importlib
import os
import sys


def main() -> None:
    source, output, backend, *backend_path = sys.argv[1:]
    output = os.path.abspath(output)
    os.makedirs(output)
    os.chdir(source)
    sys.path[:1] = [os.path.abspath(folder) for folder in backend_path]
    module, _, attribute = backend.partition(":")
    hooks = importlib.import_module(module)
    for name in filter(None, attribute.split(".")):
        hooks = getattr(hooks, name)
    hooks.build_wheel(output)


if __name__ == "__main__":
    main()
