"""A bisection from start to end."""

import shlex
from collections.abc import Mapping
from functools import cache

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.build_runs import BuildRuns, WarmDisagreedError
from torchbisect.engine.bisect.check_choice import choose_check
from torchbisect.engine.bisect.combined import recording
from torchbisect.engine.bisect.command import command_line
from torchbisect.engine.bisect.findings import conclude
from torchbisect.engine.bisect.narrowing import ChangeNarrower
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.releases.cost_steps import CostScan
from torchbisect.engine.bisect.releases.later import LaterReleases
from torchbisect.engine.bisect.releases.rung import ReleaseScan, plan_releases
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.setup import (
    asked_check,
    catalog_in,
    choose_fixed_inputs,
    package_source,
)
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.checks.exit_status import ExitCheck
from torchbisect.engine.checks.time_and_memory import CostCheck
from torchbisect.engine.history.sources import Repository
from torchbisect.engine.store.store import Store
from torchbisect.engine.trials.kept import forget_trials
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.builds.versions import AnyCatalog
from torchbisect.runners.builds.web import Web
from torchbisect.runners.common.errors import TorchbisectError, UnreachableError
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.logins import mask_logins
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Outcome


def run_bisection(
    session: Session,
    repro: Repro,
    request: Request,
    called: str,
    job: Bisection | None = None,
    *,
    will_be_repeated: bool = False,
) -> Bisection:
    """Run a bisection, or continue an interrupted one that had the same command.

    `called` is how the user named the repro. `job` is the record of a job of the service. For
    safety, a job does not read a repository that only a package's metadata names. A search that
    `will_be_repeated` raises UnreachableError in place of an answer that an outage has widened.
    """
    catalog = catalog_in(session.pipeline, repro, request)
    plan = plan_releases(request, catalog)
    fixed = choose_fixed_inputs(session.pipeline, repro, request, plan)

    @cache
    def build_ref(version: Version) -> BuildRef:
        return catalog.build_ref(version, fixed.target)

    named = request.repo or package_source(repro, request).repo
    location = named or session.pipeline.settings.repositories.get(request.package)
    repository = Repository.at(
        location, _known_repository(session.pipeline, build_ref(max(plan.versions)))
    )
    if job and not location and request.package != "torch":
        repository = Repository(None, repository.page)
    options, setting = session.options, _setting(session.pipeline, fixed)
    new = new_bisection(repro, called, request, options)
    bisection = job or _continue_or_start(session.store, repro, new, setting, options.env)
    bisection.setting, bisection.requirements = setting, new.requirements

    asked = asked_check(repro, request, options)
    check = ExitCheck(asked)

    def save() -> None:
        session.store.bisections.save(repro, bisection.to_json())

    def search(doubted: str | None = None) -> None:
        bisection.ladder = []
        ladder = LadderRecorder(bisection.ladder, save, session.progress)
        ladder.begin("release")
        with BuildRuns(session, repro, fixed, check, bisection.started, ladder) as first:
            first.hold_dependencies(map(build_ref, sorted(plan.versions, reverse=True)))
            good, bad = (build_ref(end) if end else None for end in (plan.good, plan.bad))
            ends = build_ref(min(plan.versions)), build_ref(max(plan.versions))
            choice = choose_check(first, asked, ends, good, bad, steady=request.steady)
            runs, bisection.check = first.judged_by(choice.check), choice.check.name
            cost = choice.check if isinstance(choice.check, CostCheck) else None
            bisection.quantity = cost.quantities[0].name if cost else None
            scan = (CostScan if cost else ReleaseScan)(plan, request, runs, build_ref, doubted)
            if fix := _run_rungs(bisection, runs, scan, catalog, repository):
                ends_of_fix = request.model_copy(update={"bad": str(fix[0]), "good": str(fix[1])})
                bisection.fix_command = command_line(repro, called, ends_of_fix, options)
            bisection.notes += choice.notes if runs.is_measuring or not bisection.changes else []
            forget_trials(session, repro)

    with recording(session.store, repro, bisection):
        try:
            search()
        except WarmDisagreedError as build:
            bisection.newest, bisection.fixed_in = [], None
            search(doubted=str(build))
            bisection.notes.append(
                f"A warm and a cold run disagreed on {build}, so only cold runs count. "
                "The repro may be flaky."
            )
        web, refusal = session.pipeline.indexes.web, session.pipeline.indexes.catalog.refusal
        bisection.outages = [*web.outages.values(), *filter(None, [refusal])]
        if will_be_repeated and web.outages and _is_widened(bisection, web):
            raise UnreachableError(bisection.outages[0])
    return bisection


def _is_widened(bisection: Bisection, web: Web) -> bool:
    """Whether a build could not be set up, or a rung was skipped for a host that may come back."""
    is_error = any(
        mark.outcome is Outcome.ERROR for step in bisection.ladder for mark in step.marks
    )
    hosts = [host for host in web.outages if not web.backoff(f"//{host}").is_blocked]
    return is_error or any(host in step.said for host in hosts for step in bisection.ladder)


def stored_or_new_bisection(
    session: Session,
    repro: Repro,
    request: Request,
    called: str,
    *,
    is_job: bool = False,
) -> Bisection:
    """Return the finished answer to the same command, or else run it."""
    new, options = new_bisection(repro, called, request, session.options), session.options
    plan = plan_releases(request, catalog_in(session.pipeline, repro, request))
    setting = _setting(
        session.pipeline, choose_fixed_inputs(session.pipeline, repro, request, plan)
    )
    finished = [] if options.fresh else session.store.bisections.finished(repro)
    for each in map(Bisection.model_validate, finished):
        # A job has no hash, and no variables either.
        hashes = [_conditions_hash(each, setting, options.env), *[""] * (not options.env)]
        is_same = (_flags(each), each.setting) == (_flags(new), setting)
        is_whole = not any(c.lines_unfinished or c.unread or c.cures is None for c in each.changes)
        if is_same and is_whole and not each.outages and each.conditions_hash in hashes:
            return each
    return run_bisection(session, repro, request, called, new if is_job else None)


def _flags(bisection: Bisection) -> list[str]:
    """Its command, without the name by which the repro was called."""
    words = shlex.split(bisection.command)[2:]
    return words[2:] if words[:1] == ["--project"] else words[1:]


def _setting(pipeline: Pipeline, fixed: FixedInputs) -> str:
    held = [f"torch {fixed.torch.name}"] if fixed.torch else []
    return ", ".join([*held, pipeline.planner.describe(fixed.target)])


def _conditions_hash(bisection: Bisection, setting: str, variables: Mapping[str, str]) -> str:
    return content_hash(str(bisection.id), setting, dict(variables))


def _run_rungs(
    bisection: Bisection,
    runs: BuildRuns,
    scan: ReleaseScan,
    catalog: AnyCatalog,
    repository: Repository,
) -> tuple[Version, Version] | None:
    """Returns the releases around a later fix that was not narrowed."""
    request = bisection.request
    scan.run()
    runs.ladder.end()
    changes = [
        (change, scan.is_followed(change.before) is False and not scan.is_followed(change.after))
        for change in scan.changes()
    ]
    changes.sort(key=lambda pair: pair[1])  # the bug that was asked about comes first
    has_index = bool(catalog.published_releases())
    is_limited = request.until == "release" or (
        request.package == "torch" and (request.torch is not None or not has_index)
    )
    found = []
    for change, other in changes:
        build_range = scan.build_range(change)
        judged = runs.judged_by(build_range.check) if runs.is_measuring else runs
        narrower = ChangeNarrower(judged, request, catalog, repository)
        found.append((change, narrower.follow(change, build_range, other_bug=other)))
    later = LaterReleases(runs, scan, catalog)
    for change, other in changes[:1]:
        # Where the output only changes, neither form of it is a bug that could be fixed.
        is_bug = not (other or (runs.is_measuring and change.direction is Direction.CHANGED))
        if is_bug and not is_limited:
            later.run(bisection, scan.build_range(change))
    conclude(bisection, runs, scan, later.tested, found, catalog.releases() if has_index else [])
    return later.fix


def _known_repository(pipeline: Pipeline, newest: BuildRef) -> str | None:
    if newest.package == "torch":
        return f"{pipeline.settings.github_url.rstrip('/')}/pytorch/pytorch"
    try:
        return newest.fetch().repository
    except TorchbisectError:  # its run will say what is wrong
        return None


def new_bisection(repro: Repro, called: str, request: Request, options: RunOptions) -> Bisection:
    return Bisection(
        repro=repro.name,
        source=mask_logins(repro.source),
        package=request.package,
        request=request,
        command=command_line(repro, called, request, options),
        requirements=list(options.with_),
    )


def _continue_or_start(
    store: Store, repro: Repro, new: Bisection, setting: str, variables: Mapping[str, str]
) -> Bisection:
    """Continue an unfinished bisection only if its command and all its conditions are the same."""
    store.repros.keep(repro)
    for earlier in map(Bisection.model_validate, store.bisections.unfinished(repro)):
        # Older versions of torchbisect stored no hash. Comparing the command is enough for their
        # records, unless the command sets variables.
        allowed = [_conditions_hash(earlier, setting, variables), *([] if variables else [""])]
        if earlier.command == new.command and earlier.conditions_hash in allowed:
            new.id, new.started = earlier.id, earlier.started
            break
    new.conditions_hash = _conditions_hash(new, setting, variables)
    return new
