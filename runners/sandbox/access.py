"""What one run may read and write."""

import fnmatch
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchbisect.runners.common.trust import Trust

_DEVICES = (
    *("null", "zero", "full", "random", "urandom"),
    *("nvidia*", "gdrdrv", "infiniband", "dri", "kfd", "accel", "dxg"),  # GPUs and their links
)


@dataclass(frozen=True)
class Access:
    trust: Trust
    folder: Path  # an empty scratch folder, apart from `own_files`
    writable: Sequence[Path] = ()  # where writes last
    readable: Sequence[Path] = ()  # all that a stranger's code reads; others may read anything
    likely_written: Sequence[Path] = ()  # they get overlays where no guard can tell which to make

    @property
    def own_files(self) -> Path:
        """The run's working folder, home and temporary folder are in here."""
        return self.folder / "run"

    @property
    def is_offline(self) -> bool:
        return self.trust is not Trust.OWN

    @property
    def hides_files(self) -> bool:
        return self.trust is Trust.STRANGER


def devices() -> Iterator[Path]:
    names = os.listdir("/dev")  # noqa: PTH208 - it makes no path for the many that do not match
    for pattern in _DEVICES:
        for name in fnmatch.filter(names, pattern):
            if (device := Path("/dev", name)).exists():
                yield device
