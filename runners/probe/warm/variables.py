"""Which environment variables an import depends on.

A module that was imported ahead has not seen what a run sets later. That matters only if it looked.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

ANY = b"*"


def is_native(module: object) -> bool:
    """What such a module reads cannot be seen. Those of the standard library are let off."""
    path = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(path, str) and path.endswith(".so") and "/lib-dynload/" not in path


@contextlib.contextmanager
def noting_variables(note: Callable[[bytes], None]) -> Iterator[None]:
    """`get`, `in` and `os.getenv` all come through these two methods."""
    kind: Any = type(os.environ)
    get, walk = kind.__getitem__, kind.__iter__

    def noting_get(self: Any, name: Any) -> Any:
        note(os.fsencode(name))
        return get(self, name)

    def noting_walk(self: Any) -> Any:
        note(ANY)
        return walk(self)

    kind.__getitem__, kind.__iter__ = noting_get, noting_walk
    try:
        yield
    finally:
        kind.__getitem__, kind.__iter__ = get, walk
