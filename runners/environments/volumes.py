"""The records of Docker volumes, by which the cache counts and evicts them.

A lock of a volume's name is held while it is in use, and its record's time is that of its last use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torchbisect.runners.common.json_files import JsonFiles
from torchbisect.runners.common.locks import Locks


@dataclass(frozen=True)
class Volume:
    image: str | None  # the image whose compiled kernels it holds; None for ccache's volume
    size: int  # as its last run measured it, since the engine would measure all of its volumes

    @property
    def label(self) -> str:
        return f"compiled kernels of {self.image}" if self.image else "ccache's Docker volume"


class Volumes:
    def __init__(self, folder: Path, locks: Locks, remove: Callable[[str], bool]) -> None:
        """`remove` takes a volume from the engine, and returns whether that worked."""
        self._records = JsonFiles(folder, Volume)
        self._locks = locks
        self._remove = remove

    def record(self, name: str, volume: Volume) -> None:
        self._records.put(name, volume)

    def by_record(self) -> dict[Path, Volume]:
        """Each volume, by the path of its record. That path's stem is the volume's name."""
        names = self._records.stored_keys()
        return {self._records.path(name): v for name in names if (v := self._records.get(name))}

    def evict(self, record: Path) -> None:
        with self._locks.if_free(record.stem) as free:
            if free and self._remove(record.stem):
                record.unlink(missing_ok=True)

    def evict_those_of(self, image: str) -> None:
        for record, volume in self.by_record().items():
            if volume.image == image:
                self.evict(record)
