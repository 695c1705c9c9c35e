"""Store small values as JSON files, with atomic writes."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from torchbisect.runners.common.scratch import draft_file

T = TypeVar("T")

_adapter_for = cache(TypeAdapter)  # making one takes longer than reading most files


class JsonFiles(Generic[T]):
    """A folder of values of one type. A file that cannot be read counts as missing."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self._folder = folder
        self._adapter: TypeAdapter[T] = _adapter_for(kind)  # type: ignore[arg-type]

    def get(self, key: str) -> T | None:
        try:
            return self._adapter.validate_json(self.path(key).read_bytes())
        except (OSError, ValidationError):
            return None

    def put(self, key: str, value: T) -> T:
        write_whole(self.path(key), self._adapter.dump_json(value))
        return value

    def path(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def stored_keys(self) -> list[str]:
        return [path.stem for path in self._folder.glob("*.json")]


def write_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_file(path.parent) as draft:
        draft.write_bytes(data)
        draft.replace(path)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        (folder / name).chmod(mode_of(data))


def mode_of(data: bytes) -> int:
    """Return a file's mode.

    A repro stores no modes, so files that start with `#!` are executable.
    """
    return 0o755 if data.startswith(b"#!") else 0o644
