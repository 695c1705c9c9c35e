"""`bisect --project` with no `--test`: bisect one test of each finding."""

from torchbisect.engine.answers.pins import suite_pin
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.combined import combine, recording
from torchbisect.engine.bisect.releases.rung import plan_releases
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.run import new_bisection, run_bisection
from torchbisect.engine.bisect.setup import catalog_in
from torchbisect.engine.matrix.run import run_matrix
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.versions import select_version
from torchbisect.runners.common.words import counted
from torchbisect.runners.repro.repro import Repro

MOST_FINDINGS = 10


def bisect_suite(session: Session, repro: Repro, request: Request, called: str) -> Bisection | None:
    """None if this is no suite, or no test's outcome differs. Then the command is one repro."""
    arguments = repro.pytest_arguments
    is_one_test = repro.test or arguments is None or any("::" in each for each in arguments)
    if is_one_test or request.package != "torch" or request.match is not None:
        return None
    catalog = catalog_in(session.pipeline, repro, request)
    versions = plan_releases(request, catalog).versions
    if request.good and request.bad:
        versions = [select_version(end, catalog) for end in (request.good, request.bad)]
    grid = run_matrix(session, [repro], ",".join(map(str, versions)))
    findings = [each for each in grid.findings if not each.everywhere]
    if request.bad:
        bad = select_version(request.bad, catalog)
        findings = [each for each in findings if bad in each.versions]
    if not findings:
        return None
    answer = new_bisection(repro, called, request, session.options)
    with recording(session.store, repro, answer):
        parts = []
        for finding in findings[:MOST_FINDINGS]:
            test = repro.for_test(finding.example[1].result.test_id)
            parts.append(run_bisection(session, test, request, called))
            if more := len(finding.cells) - 1:
                answer.notes.append(
                    f"The cause of {test.test} fails {counted(more, 'other test')}."
                )
        combine(answer, parts)
        if parts[1:]:  # those of one test do not hold for the suite
            answer.fixed, answer.fixed_in, answer.newest = None, None, []
            releases = catalog.published_releases()
            answer.pin = suite_pin(grid, releases) if releases else None
        if left := findings[MOST_FINDINGS:]:
            answer.notes.append(f"{counted(len(left), 'more finding')} can be chosen with --test.")
    return answer
