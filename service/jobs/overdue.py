"""The jobs of the watch that are incomplete, and when each is tried again."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from croniter import croniter

from torchbisect.engine.store.jobs import ACTIVE
from torchbisect.engine.store.sql import with_zone
from torchbisect.engine.store.tables import JobRow
from torchbisect.runners.results.result import Outcome
from torchbisect.service.jobs.errors import QueueFullError
from torchbisect.service.jobs.matrix_runs import grid_of
from torchbisect.service.jobs.services import Services

MOST_ATTEMPTS = 8
_LONGEST_PAUSE = timedelta(days=2)
_SHOWN_FOR = timedelta(days=14)  # after a job's last attempt


@dataclass(frozen=True)
class Overdue:
    job: JobRow
    why: str
    due: datetime | None  # the first check after this tries it again; None if none will

    @property
    def is_running(self) -> bool:
        return self.job.status in ACTIVE

    @property
    def seconds(self) -> float:
        return (datetime.now(UTC) - with_zone(self.job.created)).total_seconds()


def overdue_jobs(services: Services) -> list[Overdue]:
    """Return the overdue jobs, oldest first. A job that was cancelled is not overdue."""
    rows = services.records.incomplete(datetime.now(UTC) - _SHOWN_FOR)
    return [
        Overdue(row, row.missing or row.error or "", next_attempt(row, services.settings.watch))
        for row in rows
        if row.spec["new_builds"]
    ]


def retry_overdue_jobs(services: Services) -> None:
    for each in overdue_jobs(services):
        if each.due and each.due <= datetime.now(UTC):
            with suppress(QueueFullError):
                services.queue.repeat(each.job)


def missing_cells(services: Services, job: JobRow) -> str | None:
    """Say which cells of a matrix job were errors, or return None if none was."""
    errors = [c for c in grid_of(services.store, job.id).cells if c.result.outcome is Outcome.ERROR]
    if not errors:
        return None
    first, *others = errors
    more = f" and {len(others)} more" if others else ""
    return f"{first.repro} on torch {first.version}{more} could not run: {first.result.reason}"


def next_attempt(row: JobRow, cron: str) -> datetime | None:
    """The pause is 0, 1, 3, 7 and so on times the interval between two checks."""
    if row.status in ACTIVE or row.attempt >= MOST_ATTEMPTS or cron == "off":
        return None
    ended = with_zone(row.updated)
    checks = croniter(cron, ended, second_at_beginning=True)
    first, second = (checks.get_next(datetime) for _ in range(2))
    return ended + min((second - first) * (2 ** (row.attempt - 1) - 1), _LONGEST_PAUSE)
