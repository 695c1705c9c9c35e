"""Look for new builds, run the corpus on them, and bisect each change that they bring."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import UUID

from packaging.version import Version

from runners.builds.build import Kind
from runners.common.errors import TorchbisectError
from runners.common.hashing import content_hash
from runners.common.progress import Progress
from runners.options import RunOptions
from runners.pipeline.indexes import Indexes
from runners.repro.repro import Repro
from service.bisect.request import Request
from service.checks.changes import Change, find_changes
from service.checks.exit_status import EXIT
from service.jobs.errors import QueueFullError
from service.jobs.matrix_runs import compared_grid_of
from service.jobs.services import Services
from service.jobs.spec import JobRepro, JobSpec
from service.jobs.submit import MOST_BUILDS
from service.matrix.grid import Difference, is_on_the_grid
from service.search.verdict import Verdict

_log = logging.getLogger("torchbisect")
_MOST_ATTEMPTS = 3
_RECENT_JOBS = 50


def check_for_new_builds(services: Services) -> None:
    """Start jobs for the builds not seen before. One check thus makes up for any downtime."""
    try:
        with Indexes(services.settings, Progress()) as indexes:
            catalog = indexes.catalog
            channels = [catalog.releases(), catalog.candidates(), catalog.nightlies()]
        for row in services.records.page("matrix", "failed", 0, _RECENT_JOBS):
            if row.order["news"] and row.attempt < _MOST_ATTEMPTS:
                with suppress(QueueFullError):
                    services.queue.retry("matrix", row.id)
        for device in services.settings.watch_devices:
            _check_device(services, device, channels)
    except TorchbisectError as error:
        _log.warning("could not check for new builds: %s", error)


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
                    news=list(map(str, new_builds)),
                )
                services.queue.add(connection, "matrix", spec)
                _log.info("new on %s: %s", device, ", ".join(spec.news))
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
    same_channel = [version for version in listed if version < new][-1:]
    older = same_channel if new.is_devrelease else []
    return max(older or [*same_channel, *(v for v in releases if v < new)], default=None)


def bisect_new_builds(services: Services, job_id: UUID) -> None:
    """Queue a bisection for each change that a matrix job's new builds brought.

    The job's id is derived from the change, so no change is ever bisected twice.
    """
    job = services.queue.job("matrix", job_id)
    spec = JobSpec.model_validate(job.order)
    if not spec.news:
        return
    builds = _new_builds(services, spec)
    grid = compared_grid_of(services.store, job)
    rows = dict.fromkeys(row.repro for row in grid.rows)
    for chosen in spec.repros:
        suite = services.store.repros.load(chosen.name, chosen.revision)
        tests = [name for name in rows if name.startswith(f"{chosen.name}::") and suite.project]
        bisected = set()
        for repro in [replace(suite, name=name) for name in tests] or [suite]:
            found = [_about_change(change) for change in _changes(services, repro, spec, builds)]
            own = (d for d in grid.differences if d.row.repro == repro.name and d.fails)
            # The later builds differ from the baseline too, but for the same reason.
            found += [_about_difference(d) for d in own if str(d.after) in builds][:1]
            for each in found:
                # One bug may break a hundred tests, so only the first of them is bisected.
                if (each.before, each.after, each.symptom) not in bisected:
                    bisected.add((each.before, each.after, each.symptom))
                    _bisect(
                        services, spec, chosen.model_copy(update={"name": repro.name}), repro, each
                    )


@dataclass(frozen=True)
class _Found:
    before: str
    after: str
    request: Request
    symptom: object  # the same for tests that changed in the same way


def _about_change(change: Change) -> _Found:
    before, after = (end.conditions.build.version for end in (change.before, change.after))
    signatures = change.before.signature, change.after.signature
    return _Found(before, after, Request.about(change), signatures)


def _about_difference(difference: Difference) -> _Found:
    before, after = str(difference.before), str(difference.after)
    return _Found(before, after, Request(good=before, bad=after), difference.evidence.check)


def _bisect(
    services: Services, spec: JobSpec, chosen: JobRepro, repro: Repro, found: _Found
) -> None:
    before, after = found.before, found.after
    update = {"repros": [chosen], "torch": None, "request": found.request, "news": [after]}
    new = UUID(content_hash(services.store.project, repro.name, spec.device, before, after))
    with services.records.in_turn() as connection:
        if not services.records.get(new, connection):
            services.queue.add(
                connection, "bisection", spec.model_copy(update=update), repro, job_id=new
            )


def _new_builds(services: Services, spec: JobSpec) -> set[str]:
    """Return the job's new builds, and those of earlier jobs that it ran again.

    The latter count because their first run may have ended in an error.
    """
    jobs = services.records.page("matrix", None, 0, _RECENT_JOBS)
    earlier = {v for row in jobs if row.order["device"] == spec.device for v in row.order["news"]}
    return {*spec.news, *earlier.intersection(str(spec.torch).split(","))}


def _changes(services: Services, repro: Repro, spec: JobSpec, builds: set[str]) -> Iterator[Change]:
    """Find changes in all stored results, so that one can span a build that could not run."""
    kind = Kind.of(Version(spec.news[0]))
    newest = {}
    for result in reversed(services.store.current_results(repro.name)):
        c = result.conditions
        is_plain = not (c.with_ or c.variable_names) and c.revision == repro.revision
        is_alike = c.device == spec.device and c.build.kind in (kind, Kind.RELEASE)
        if (
            is_plain
            and is_alike
            and is_on_the_grid(result)
            and EXIT.verdict(result) is not Verdict.UNKNOWN
        ):
            newest[Version(c.build.version)] = result
    changes = find_changes((newest[version] for version in sorted(newest)), EXIT)
    return (change for change in changes if change.after.conditions.build.version in builds)
