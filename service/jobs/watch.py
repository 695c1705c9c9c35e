"""Look for new builds, and run the corpus on them."""

import logging

from packaging.version import Version

from torchbisect.runners.builds.build import Kind
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.indexes import Indexes
from torchbisect.service.jobs.overdue import retry_overdue_jobs
from torchbisect.service.jobs.services import Services
from torchbisect.service.jobs.submit import MOST_BUILDS

_log = logging.getLogger("torchbisect")


def check_for_new_builds(services: Services) -> None:
    """Start jobs for the builds not seen before. One check thus makes up for any downtime."""
    # While an index stalls, overlapping checks would each add a thread, which DBOS never ends.
    if services.watch.checking.acquire(blocking=False):
        try:
            _check(services)
        finally:
            services.watch.checking.release()


def _check(services: Services) -> None:
    try:
        with Indexes(services.settings, Progress()) as indexes:
            catalog = indexes.catalog
            channels = [catalog.releases(), catalog.candidates(), catalog.nightlies()]
        problem = next(iter(indexes.web.outages.values()), None)
        retry_overdue_jobs(services)
        for device in services.settings.watch_devices:
            _check_device(services, device, channels)
    except TorchbisectError as error:
        problem = str(error)
    if problem and problem != services.watch.problem:
        _log.warning("could not check for all new builds: %s", problem)
    services.watch.record(problem)


def _check_device(services: Services, device: str, channels: list[list[Version]]) -> None:
    with services.records.in_turn() as connection:
        before = set(map(Version, services.records.watched(connection, device)))
    has_new_builds = before and any(_unseen(listed, before) for listed in channels)
    repros = services.corpus.choose([], "repros") if has_new_builds else []
    with services.records.in_turn() as connection:
        seen = set(map(Version, services.records.watched(connection, device)))
        for listed in channels:
            new_builds = _unseen(listed, seen) if repros else []
            if new_builds:
                earlier = [_predecessor(new, listed, channels[0]) for new in new_builds]
                versions = ",".join(map(str, sorted({*new_builds, *filter(None, earlier)})))
                spec = services.submitter.spec(
                    repros,
                    RunOptions(device=device),
                    torch=versions,
                    new_builds=list(map(str, new_builds)),
                )
                services.queue.add(connection, "matrix", spec)
                _log.info("new on %s: %s", device, ", ".join(spec.new_builds))
            for version in set(listed) - seen:
                services.records.mark_watched(connection, device, str(version))


def _unseen(listed: list[Version], seen: set[Version]) -> list[Version]:
    """Return a channel's new builds. If the channel itself is new, only its newest counts."""
    known = [version for version in seen if listed and Kind.of(version) is Kind.of(listed[0])]
    if not known:
        return listed[-1:]
    # An old minor may get a new patch, but an old nightly that turns up is of no interest.
    floor = max(known) if known[0].is_devrelease else min(known)
    return [v for v in listed if v not in seen and v > floor][-MOST_BUILDS // 2 :]


def _predecessor(new: Version, listed: list[Version], releases: list[Version]) -> Version | None:
    older = [version for version in listed if version < new]
    if not (new.is_devrelease and older):
        older += [version for version in releases if version < new]
    return max(older, default=None)
