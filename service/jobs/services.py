"""What the routes and the workflows of a server work with."""

import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime

from torchbisect.engine.store.jobs import JobRecords
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import Settings
from torchbisect.service.jobs.corpus import ServiceCorpus
from torchbisect.service.jobs.queue import JobQueue
from torchbisect.service.jobs.submit import JobSubmitter


@dataclass
class WatchStatus:
    """Whether this server is checking for new builds, and whether it can read the indexes."""

    problem: str | None = None
    failing_since: datetime | None = None
    checking: threading.Lock = field(default_factory=threading.Lock)

    def record(self, problem: str | None) -> None:
        self.failing_since = (self.failing_since or datetime.now(UTC)) if problem else None
        self.problem = problem


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    corpus: ServiceCorpus
    records: JobRecords
    submitter: JobSubmitter
    queue: JobQueue
    watch: WatchStatus = field(default_factory=WatchStatus)


def make_services(settings: Settings, store: Store) -> Services:
    corpus, records = ServiceCorpus(settings, store), JobRecords(store.engine, store.project)
    queue = JobQueue(settings, store, records)
    submitter = JobSubmitter(settings, store, corpus, queue)
    return Services(settings, store, corpus, records, submitter, queue)
