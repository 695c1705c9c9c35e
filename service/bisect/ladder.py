"""A bisection from start to end."""

from packaging.version import Version

from runners.errors import BadInputError
from runners.lab import Lab
from runners.repro import Repro
from runners.result import Result
from service.bisect.answer import Bisection, Request
from service.bisect.findings import conclude
from service.bisect.release import Walk, plan_route
from service.cells import Tester
from service.store.store import Store


def run_bisection(lab: Lab, store: Store, repro: Repro, request: Request) -> Bisection:
    with_, *others = lab.options.combinations()
    if others:
        raise BadInputError("--with names a package twice, but a bisection moves one thing only")
    if "release" in request.skip:
        raise BadInputError("--skip release: the other rungs start from its range")
    route = plan_route(request, lab.catalog)
    tester = Tester(lab, store, lab.choose_target([repro], route.stops))
    bisection = Bisection(repro=repro.name, request=request)

    def run(version: Version, fresh: bool) -> Result:
        cell = tester.cell(repro, version, with_, fresh=fresh)
        lab.release_builds()
        how = " (confirming)" if fresh else " (stored)" if cell.cached else ""
        lab.progress.say(f"{cell.result.conditions.build}: {cell.result.outcome}{how}")
        return cell.result

    def save() -> None:
        store.save_bisection(bisection.id, repro, bisection.status, bisection.to_json())

    store.add_repro(repro)
    save()
    try:
        walk = Walk(route, run)
        walk.go()
        repository = f"{lab.settings.github_url.rstrip('/')}/pytorch/pytorch"
        conclude(bisection, route, walk, lab.catalog.releases(), repository)
        bisection.status = "done"
    except BaseException as error:
        bisection.status = "failed" if isinstance(error, Exception) else "cancelled"
        bisection.summary = str(error)
        raise
    finally:
        save()
    return bisection
