"""Record the operator calls of a run, and swap in the results of another build.

The run's folder holds `plan.json`, which is a `Plan` of `engine/bisect/operators/recording.py`.
Only this file is loaded before torch, since the others import it.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any


class AfterTorch:
    """A finder that starts the recording when torch has been imported."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> Any:
        if name != "torch":
            return None
        place = sys.meta_path.index(self)
        del sys.meta_path[place]
        spec: Any = importlib.util.find_spec(name)
        sys.meta_path.insert(place, self)  # a library may only ask whether torch is there
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_begin(module: Any) -> None:
            execute(module)
            sys.meta_path.remove(self)
            begin(self.folder)

        spec.loader.exec_module = execute_and_begin
        return spec


def begin(folder: str) -> None:
    importlib.import_module(f"{__name__}.modes").begin(folder)


def start(folder: str) -> None:
    sys.meta_path.insert(0, AfterTorch(os.path.abspath(folder)))
