"""`workaround` from start to end."""

import time
from collections.abc import Callable, Iterable, Iterator

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.pair import BAD, GOOD, open_pair, require_both_ends
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.inputs.scripts.from_project import as_scripts
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround.answer import Workaround, Workarounds
from torchbisect.engine.workaround.disabling import disables_of
from torchbisect.engine.workaround.flags import flags_of
from torchbisect.engine.workaround.patches import patches_of
from torchbisect.engine.workaround.proposals import Proposal
from torchbisect.engine.workaround.verifier import Verifier
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.common.parallel import thread_pool
from torchbisect.runners.repro.repro import Repro

DEFAULT_BUDGET = 120  # seconds, for the settings and again for the scopes of `disable`
_MOST_FLAGS = 2
Bisect = Callable[[Request], Bisection]


def run_workaround(
    session: Session,
    repro: Repro,
    request: Request,
    bisect: Bisect,
    bisection: Bisection | None = None,
) -> Workarounds:
    """`bisect` gives the answer to a request about this repro. `bisection` is one at hand."""
    require_both_ends(request, "workaround")
    scripts = as_scripts(repro)
    with open_pair(session, repro, request) as pair:
        if bisection is None or any(change.cures is None for change in bisection.changes):
            bisection = bisect(request)
        verifier = Verifier(pair, scripts)
        search = _Search(verifier, _versions(bisection, pair.name(BAD)), request.budget)
        search.add_patches(bisection)
        if search.uncovered and (fix := _request_for_fix(bisection, search.versions)):
            search.add_patches(bisect(fix))
        if request.package == "torch":
            search.add_first("settings", flags_of(verifier), _MOST_FLAGS)
        if search.uncovered and (pair.results[BAD].asked_to_compile or repro.mentions_compile):
            search.add_first("scopes of disable", disables_of(verifier.script.source), 1)
    order = ["flag", "patch", "disable"]
    search.found.sort(
        key=lambda each: (pair.name(BAD) not in each.versions, order.index(each.kind))
    )
    if search.found and search.uncovered:
        search.notes.append(f"None works on {', '.join(search.uncovered)}, where it fails too.")
    return Workarounds(
        workarounds=search.found,
        repro=repro.name,
        package=request.package,
        good=pair.name(GOOD),
        bad=pair.name(BAD),
        good_graphs=verifier.good.graphs or 0,
        pin=bisection.pin,
        bisection_id=bisection.id,
        notes=search.notes,
    )


class _Search:
    def __init__(self, verifier: Verifier, versions: list[str], budget: float | None) -> None:
        self._verifier = verifier
        self.versions = versions
        self._budget = budget or DEFAULT_BUDGET
        self.found: list[Workaround] = []
        self.notes: list[str] = []

    @property
    def uncovered(self) -> list[str]:
        return [v for v in self.versions if not any(v in each.versions for each in self.found)]

    def add_patches(self, bisection: Bisection) -> None:
        for proposal in patches_of(bisection):
            self.found += filter(None, [self._verifier.verify(proposal, self.uncovered)])

    def add_first(self, what: str, proposals: Iterable[Proposal], most: int) -> None:
        """Add the first few of these that work."""
        for proposal in self._promising(what, list(proposals)):
            if workaround := self._verifier.verify(proposal, self.versions):
                self.found.append(workaround)
                most -= 1
            if not most:
                return

    def _promising(self, what: str, proposals: list[Proposal]) -> Iterator[Proposal]:
        pair, left = self._verifier.pair, self._budget
        pipeline = pair.runs.pipeline
        workers = 1 if pair.check.baseline else pipeline.workers
        with (
            pipeline.progress.step(f"try {len(proposals)} {what}") as detail,
            thread_pool(workers, pipeline.progress) as pool,
        ):
            for start in range(0, len(proposals), workers):
                if left <= 0:
                    self.notes.append(
                        f"The budget ended after {start} of {len(proposals)} {what}. "
                        "--budget gives it more time."
                    )
                    return
                detail(f"{start} tried")
                some, begun = proposals[start : start + workers], time.monotonic()
                works = list(pool.map(self._verifier.may_work, some))
                left -= time.monotonic() - begun
                yield from (each for each, may in zip(some, works, strict=True) if may)


def _versions(bisection: Bisection, bad: str) -> list[str]:
    """The given bad build, and the releases on which the bisection saw the repro fail."""
    tested = (each for each in (*bisection.tested, *bisection.newest) if each.kind is Kind.RELEASE)
    failing = {each.version for each in tested if each.verdict is Verdict.BAD}
    return [bad, *sorted(failing - {bad}, key=Version)]


def _request_for_fix(bisection: Bisection, failing: list[str]) -> Request | None:
    if not (bisection.fixed_in and bisection.fix_command):
        return None
    good = bisection.fixed_in
    bad = max((v for v in failing if Version(v) < Version(good)), key=Version, default=None)
    within = {"torch": f"{bad},{good}"} if bisection.package == "torch" else {}
    ends = {"good": good, "bad": bad, "until": "lines", **within}
    return bisection.request.model_copy(update=ends) if bad else None
