"""What earlier warm runs have shown about one environment and prelude."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from torchbisect.runners.common.json_files import JsonFiles

# An import also fails for a passing reason, such as a full disk, so a refusal does not last.
_REFUSED_SECONDS = 24 * 3600


@dataclass
class Learned:
    modules: list[str] = field(default_factory=list)  # that runs imported, in order
    refused: dict[str, float] = field(default_factory=dict)  # when each could not be preloaded
    # Python's shutdown takes longer than a warm run, so runs that survived it once may skip it.
    clean_exits: list[str] = field(default_factory=list)

    @property
    def to_preload(self) -> list[str]:
        """A module's import begins with that of its package, so those are left out together."""
        since = time.time() - _REFUSED_SECONDS
        left_out = tuple(f"{name}." for name, moment in self.refused.items() if moment > since)
        return [name for name in self.modules if not f"{name}.".startswith(left_out)]

    def add(self, modules: Sequence[str]) -> None:
        self.modules = list(dict.fromkeys([*self.modules, *modules]))


class LearnedRecords:
    def __init__(self, folder: Path) -> None:
        self._files = JsonFiles(folder, Learned)
        self._lock = threading.Lock()

    def get(self, topic: str) -> Learned:
        return self._files.get(topic) or Learned()

    @contextmanager
    def changing(self, topic: str) -> Iterator[Learned]:
        with self._lock:
            learned = self.get(topic)
            before = asdict(learned)
            yield learned
            if asdict(learned) != before:
                self._files.put(topic, learned)
