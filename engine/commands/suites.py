"""`bisect --project` with no `--test`: bisect one test of each finding."""

from torchbisect.engine.answers.pins import suite_pin
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.combined import Parts
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.releases.rung import plan_releases
from torchbisect.engine.bisect.run import run_bisection
from torchbisect.engine.bisect.setup import catalog_in
from torchbisect.engine.bisect.stored import new_bisection, recording_bisection
from torchbisect.engine.matrix.run import run_matrix
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.versions import select_version
from torchbisect.runners.common.words import counted

MOST_FINDINGS = 10


def bisect_suite(session: Session, command: Command, answer: Bisection) -> bool:
    """Fill a new answer. Returns False if this is no suite, or if no test's outcome differs."""
    repro, request = command.repro, command.request
    arguments = repro.pytest_arguments
    is_one_test = repro.test or arguments is None or any("::" in each for each in arguments)
    if is_one_test or request.package != "torch" or request.match is not None:
        return False
    catalog = catalog_in(session.pipeline, repro, request)
    versions = plan_releases(request, catalog, only=session.options.only).versions
    if request.good and request.bad:
        versions = [select_version(end, catalog) for end in (request.good, request.bad)]
    quiet = session.handling_findings(lambda _grid: None)
    grid = run_matrix(quiet, [repro], ",".join(map(str, versions)))
    findings = [each for each in grid.findings if not each.everywhere]
    if request.bad:
        bad = select_version(request.bad, catalog)
        findings = [each for each in findings if bad in each.versions]
    if not findings:
        return False
    with recording_bisection(session, repro, answer):
        parts, notes = Parts(session, repro, answer), []
        for finding in findings[:MOST_FINDINGS]:
            test = repro.for_test(finding.example[1].result.test_id)
            step = command.step(request, test)
            run_bisection(parts.session, step, new_bisection(step, session.options))
            if more := len(finding.cells) - 1:
                notes.append(f"The cause of {test.test} fails {counted(more, 'other test')}.")
        answer.notes = notes + answer.notes
        if len(findings) > 1:  # those of one test do not hold for the suite
            answer.fixed, answer.fixed_in, answer.newest = None, None, []
            releases = catalog.published_releases()
            answer.pin = suite_pin(grid, releases) if releases else None
        if left := findings[MOST_FINDINGS:]:
            answer.notes.append(f"{counted(len(left), 'more finding')} can be chosen with --test.")
    return True
