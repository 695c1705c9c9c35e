"""A bisection from start to end."""

from functools import cache

from packaging.version import Version

from runners.builds.build import Wanted
from runners.builds.packages import PackageCatalog
from runners.builds.versions import AnyCatalog, select_version
from runners.common.errors import BadInputError, TorchbisectError
from runners.pipeline.lab import Lab
from runners.pipeline.requirements import Setting
from runners.repro.header import PackageSource
from runners.repro.repro import Repro
from service.bisect.answer import Bisection, Request
from service.bisect.build_runs import Trials, WarmDisagreedError
from service.bisect.command import command_line
from service.bisect.findings import check_newest, conclude
from service.bisect.lines.hybrid_runs import forget_experiments
from service.bisect.narrowing import Descent
from service.bisect.progress import Trail
from service.bisect.release import Route, Walk, plan_route
from service.history.sources import Repository
from service.store.store import Store


def catalog_for(lab: Lab, repro: Repro, request: Request) -> AnyCatalog:
    if request.package == "torch":
        return lab.catalog
    nightly = request.nightly_package or _source(repro, request).nightly
    return PackageCatalog(request.package, nightly, lab.index, lab.facts)


def _source(repro: Repro, request: Request) -> PackageSource:
    return repro.header.options.packages.get(request.package, PackageSource())


def run_bisection(
    lab: Lab,
    store: Store,
    repro: Repro,
    request: Request,
    called: str,
    job: Bisection | None = None,
) -> Bisection:
    """`called` is how the user named the repro. An interrupted one of the same command goes on.

    A `job` of the service gives its id and its start, and reads no repository that a package names.
    """
    catalog = catalog_for(lab, repro, request)
    route = plan_route(request, catalog)
    setting = _choose_setting(lab, repro, request, route)

    @cache
    def wanted(version: Version) -> Wanted:
        return catalog.wanted(version, setting.target)

    named = request.repo or _source(repro, request).repo
    location = named or lab.settings.repositories.get(request.package)
    repository = Repository.at(location, _known_repository(lab, wanted(max(route.stops))))
    if job and not location and request.package != "torch":
        repository = Repository(None, repository.page)
    bisection = job or _start(
        store, repro, request, command_line(repro, called, request, lab.options)
    )
    held = [f"torch {setting.torch.name}"] if setting.torch else []
    bisection.setting = ", ".join(
        [*held, f"Python {setting.target.python}", lab.device, lab.runner.name]
    )

    def save() -> None:
        store.bisections.save(repro, bisection.to_json())

    def climb(doubted: str | None = None) -> None:
        bisection.ladder = []
        trail = Trail(bisection.ladder, save)
        trail.begin("release")
        with Trials(lab, store, repro, setting, bisection.started, trail) as trials:
            trials.hold_dependencies(map(wanted, sorted(route.stops, reverse=True)))
            walk = Walk(route, request, trials, wanted, doubted)
            _climb_down(bisection, trials, walk, catalog, repository)
            forget_experiments(trials)

    save()
    try:
        try:
            climb()
        except WarmDisagreedError as build:
            bisection.newest = []
            climb(doubted=str(build))
            bisection.notes.append(
                f"A warm and a cold run disagreed on {build}, so only cold runs count. "
                "The repro may be flaky."
            )
        bisection.status = "done"
    except BaseException as error:
        bisection.status = "failed" if isinstance(error, Exception) else "cancelled"
        bisection.summary = str(error)
        raise
    finally:
        save()
    return bisection


def _climb_down(
    bisection: Bisection, trials: Trials, walk: Walk, catalog: AnyCatalog, repository: Repository
) -> None:
    request = bisection.request
    walk.go()
    trials.trail.end()
    changes = [
        (change, walk.is_followed(change.before) is False and not walk.is_followed(change.after))
        for change in walk.changes()
    ]
    changes.sort(key=lambda pair: pair[1])  # the answer first
    descent = Descent(trials, request, catalog, repository)
    found = [
        (change, descent.follow(change, walk.span(change), other_bug=other))
        for change, other in changes
    ]
    is_limited = request.until == "release" or (
        request.package == "torch" and request.torch is not None
    )
    if changes and not changes[0][1] and not is_limited:
        check_newest(bisection, trials, walk, walk.span(changes[0][0]), catalog)
    conclude(bisection, trials, walk, found, catalog.releases())


def _choose_setting(lab: Lab, repro: Repro, request: Request, route: Route) -> Setting:
    with_, *others = lab.options.combinations()
    if others:
        raise BadInputError("--with names a package twice, but a bisection moves one thing only")
    if request.package == "torch":
        return Setting(lab.choose_target([repro], route.stops), with_)
    torch = select_version("latest" if request.torch is None else request.torch, lab.catalog)
    target = lab.choose_target([repro], [torch], [f"{request.package}=={v}" for v in route.stops])
    return Setting(target, with_, lab.catalog.wanted(torch, target))


def _known_repository(lab: Lab, newest: Wanted) -> str | None:
    if newest.package == "torch":
        return f"{lab.settings.github_url.rstrip('/')}/pytorch/pytorch"
    try:
        return newest.fetch().repository
    except TorchbisectError:  # its run will say what is wrong
        return None


def new_bisection(repro: Repro, request: Request, command: str) -> Bisection:
    return Bisection(
        repro=repro.name,
        source=repro.source,
        package=request.package,
        request=request,
        command=command,
    )


def _start(store: Store, repro: Repro, request: Request, command: str) -> Bisection:
    store.repros.keep(repro)
    new = new_bisection(repro, request, command)
    for answer in store.bisections.unfinished(repro):
        if answer["command"] == command:
            earlier = Bisection.model_validate(answer)
            return new.model_copy(update={"id": earlier.id, "started": earlier.started})
    return new
