"""The ladder as far as a bisection has come down it, kept up to date for those who watch."""

import threading
from collections.abc import Callable, Iterable

from service.bisect import wording
from service.bisect.answer import Mark, Rung, RungReport, Step


class LadderRecorder:
    def __init__(self, steps: list[Step], save: Callable[[], None]) -> None:
        self._steps = steps
        self._save = save
        self._lock = threading.Lock()  # the lines rung reports from two threads

    def begin(self, rung: Rung, within: str = "") -> None:
        self._steps.append(Step(rung=rung, within=within))
        self._update()

    def show(self, size: int, marks: Iterable[Mark], left: Iterable[tuple[int, int]]) -> None:
        self._update(size=size, marks=list(marks), left=list(left))

    def end(self, report: RungReport | None = None) -> None:
        if report:
            self._update(status=report.status, said=wording.rung_outcome(report))
        else:
            self._update(status="done")

    def _update(self, **facts: object) -> None:
        with self._lock:
            self._steps[-1] = self._steps[-1].model_copy(update=facts)
            self._save()


def stretches(positions: Iterable[int]) -> list[tuple[int, int]]:
    """Runs of neighbours, each from its first to one past its last."""
    found: list[tuple[int, int]] = []
    for position in sorted(positions):
        start = found.pop()[0] if found and found[-1][1] == position else position
        found.append((start, position + 1))
    return found
