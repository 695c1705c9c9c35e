"""Look for new builds, run the corpus on them, and bisect each change that they bring."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from packaging.version import Version

from runners.builds.build import Kind
from runners.common.errors import TorchbisectError
from runners.common.hashing import content_hash
from runners.common.progress import Progress
from runners.options import RunOptions
from runners.pipeline.lab import Lab
from runners.repro.repro import Repro
from service.bisect.answer import Request
from service.checks.changes import Change, find_changes
from service.jobs.desk import MOST_BUILDS, Desk
from service.jobs.errors import QueueFullError
from service.jobs.matrix_runs import grid_of
from service.jobs.spec import JobRepro, JobSpec
from service.matrix.grid import is_on_the_grid

_log = logging.getLogger("torchbisect")
_MOST_ATTEMPTS = 3
_RECENT_JOBS = 50


def look(desk: Desk) -> None:
    """It goes by what it has seen and not by the time, so one look makes up for any downtime."""
    try:
        with Lab(desk.settings, RunOptions(device="cpu"), Progress()) as lab:
            channels = [lab.catalog.releases(), lab.catalog.candidates(), lab.catalog.nightlies()]
        for row in desk.records.page("matrix", "failed", 0, _RECENT_JOBS):
            if row.order["news"] and row.attempt < _MOST_ATTEMPTS:
                with suppress(QueueFullError):
                    desk.retry("matrix", row.id)
        for device in desk.settings.watch_devices:
            _look_for(desk, device, channels)
    except TorchbisectError as error:
        _log.warning("the watch could not look: %s", error)


def _look_for(desk: Desk, device: str, channels: list[list[Version]]) -> None:
    with desk.records.in_turn() as connection:
        before = set(map(Version, desk.records.watched(connection, device)))
    has_news = before and any(_news(listed, before) for listed in channels)
    repros = desk.corpus.choose([], "repros") if has_news else []
    with desk.records.in_turn() as connection:
        seen = set(map(Version, desk.records.watched(connection, device)))
        for listed in channels:
            news = _news(listed, seen) if repros else []
            if news:
                earlier = [_predecessor(new, listed, channels[0]) for new in news]
                versions = ",".join(map(str, sorted({*news, *filter(None, earlier)})))
                order = desk.order(repros, device, {}, torch=versions, news=list(map(str, news)))
                desk.add(connection, order)
                _log.info("new on %s: %s", device, ", ".join(order.news))
            for version in set(listed) - seen:
                desk.records.mark_watched(connection, device, str(version))


def _news(listed: list[Version], seen: set[Version]) -> list[Version]:
    """Of a channel that shows for the first time, only the newest build is news."""
    known = [version for version in seen if listed and Kind.of(version) is Kind.of(listed[0])]
    if not known:
        return listed[-1:]
    # An old minor may get a new patch, but an old nightly that turns up is of no interest.
    floor = max(known) if known[0].is_devrelease else min(known)
    return [v for v in listed if v not in seen and v > floor][-MOST_BUILDS // 2 :]


def _predecessor(new: Version, listed: list[Version], releases: list[Version]) -> Version | None:
    same_channel = [version for version in listed if version < new][-1:]
    older = same_channel if new.is_devrelease else []
    return max(older or [*same_channel, *(v for v in releases if v < new)], default=None)


def bisect_new_builds(desk: Desk, job_id: UUID) -> None:
    """After a matrix run. A change has one job for ever, whose id is made from it."""
    order = JobSpec.model_validate(desk.job("matrix", job_id).order)
    if not order.news:
        return
    builds = _new_builds(desk, order)
    rows = dict.fromkeys(row.repro for row in grid_of(desk.store, job_id).rows)
    for chosen in order.repros:
        suite = desk.store.repros.load(chosen.name, chosen.revision)
        tests = [name for name in rows if name.startswith(f"{chosen.name}::") and suite.project]
        told = set()
        for repro in [replace(suite, name=name) for name in tests] or [suite]:
            for change in _changes(desk, repro, order, builds):
                # One bug may break a hundred tests, and the first stands for them.
                ends = (change.before, change.after)
                if (
                    what := tuple((e.conditions.build.name, e.signature) for e in ends)
                ) not in told:
                    told.add(what)
                    _bisect(
                        desk, order, chosen.model_copy(update={"name": repro.name}), repro, change
                    )


def _bisect(desk: Desk, order: JobSpec, chosen: JobRepro, repro: Repro, change: Change) -> None:
    before, after = (end.conditions.build.version for end in (change.before, change.after))
    update = {"repros": [chosen], "torch": None, "request": Request.about(change), "news": [after]}
    new = UUID(content_hash(desk.store.project, repro.name, order.device, before, after))
    with desk.records.in_turn() as connection:
        if not desk.records.get(new, connection):
            desk.add(connection, order.model_copy(update=update), repro, job_id=new)


def _new_builds(desk: Desk, order: JobSpec) -> set[str]:
    """Its own news, and earlier news that it ran again, whose first run may have been an error."""
    jobs = desk.records.page("matrix", None, 0, _RECENT_JOBS)
    earlier = {v for row in jobs if row.order["device"] == order.device for v in row.order["news"]}
    return {*order.news, *earlier.intersection(str(order.torch).split(","))}


def _changes(desk: Desk, repro: Repro, order: JobSpec, builds: set[str]) -> Iterator[Change]:
    """By all stored results, so that a change is found across a build that could not be run."""
    kind = Kind.of(Version(order.news[0]))
    newest = {}
    for result in reversed(desk.store.current_results(repro.name)):
        c = result.conditions
        is_plain = not (c.with_ or c.variable_names) and c.revision == repro.revision
        is_alike = c.device == order.device and c.build.kind in (kind, Kind.RELEASE)
        if is_plain and is_alike and is_on_the_grid(result) and result.outcome.is_evidence:
            newest[Version(c.build.version)] = result
    changes = find_changes(newest[version] for version in sorted(newest))
    return (change for change in changes if change.after.conditions.build.version in builds)
