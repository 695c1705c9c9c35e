"""`bisect --good-env --bad-env` from start to end."""

from dataclasses import replace

from packaging.requirements import Requirement

from torchbisect.engine.bisect.answer import Bisection, MovedPackage
from torchbisect.engine.bisect.combined import Parts
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.request import Request
from torchbisect.engine.bisect.run import stored_or_new_bisection
from torchbisect.engine.bisect.stored import recording_bisection, save
from torchbisect.engine.inputs.environments.reading import read_snapshot
from torchbisect.engine.matrix.findings import one_test_of_each
from torchbisect.engine.packages.ends import PYTHON, TORCH, EnvironmentEnds, installable_ends
from torchbisect.engine.packages.mixes import Mixes
from torchbisect.engine.packages.search import Guilty, find_guilty
from torchbisect.engine.trials.session import Session
from torchbisect.runners.common.errors import BadInputError, TorchbisectError
from torchbisect.runners.common.words import counted
from torchbisect.runners.options import RunOptions
from torchbisect.runners.repro.repro import Repro


def bisect_environments(session: Session, command: Command, answer: Bisection) -> None:
    """Fill a new answer: first the packages that matter, and then the releases of each."""
    repro, request, texts = command.repro, command.request, command.environments
    assert texts
    options = session.options
    if options.interpreter or options.exclude_newer or len(options.combinations()) > 1:
        raise BadInputError(
            "--good-env does not go with --interpreter, --exclude-newer, or a package named twice"
        )
    origins = ("good_env", "bad_env") if command.job_id else (request.good_env, request.bad_env)
    good, bad = (
        read_snapshot(text, str(origin), options.python)
        for text, origin in zip(texts, origins, strict=True)
    )
    ends = installable_ends(session.pipeline, repro, (good, bad), request.torch)
    if not ends.moved:
        raise BadInputError(
            " ".join([f"{good.origin} and {bad.origin} do not differ in any version.", *ends.notes])
        )
    with recording_bisection(session, repro, answer):
        # Each mix runs once or a few times, so a warm server would save nothing.
        with session.with_options(replace(options, cold=True), [repro]) as cold:
            mixes = Mixes(cold.pipeline, repro, ends)
            repro = _choose_test(cold, repro, mixes, ends.notes)
            guilty = find_guilty(cold, repro, request, mixes, answer.started)
        answer.check, answer.package_runs = guilty.check, guilty.runs
        if guilty.stopped:
            answer.stopped = guilty.stopped
        answer.setting = (
            f"{session.pipeline.planner.device}, {session.pipeline.executor.runner.name}"
        )
        answer.packages = [_move_of(name, ends) for name in guilty.names]
        answer.conclusion = summary = _summary(guilty, ends)
        session.progress.say(summary)
        save(session, command.repro, answer)
        notes, parts = ends.notes, Parts(session, command.repro, answer)
        for moved in (m for m in answer.packages if m.before and m.after and m.name != PYTHON):
            own, held = _bisection_of(moved, request, options, mixes, guilty)
            try:
                with parts.session.with_options(held, [repro]) as inner:
                    _narrow(moved, stored_or_new_bisection(inner, command.step(own, repro)))
            except TorchbisectError as error:
                notes.append(f"The releases of {moved.name} could not be searched: {error}")
        answer.notes += notes
        forced = ", ".join(sorted(guilty.moved - set(guilty.names)))
        if forced and not guilty.stopped and not any(change.lines for change in answer.changes):
            answer.notes.append(f"These had to move too, so the cause may lie in them: {forced}.")


def _choose_test(session: Session, repro: Repro, mixes: Mixes, notes: list[str]) -> Repro:
    """Of a suite, follow the first test that only the bad environment fails."""
    if repro.pytest_arguments is None or repro.test:
        return repro
    good, bad = (
        session.pipeline.executor.run_suite(repro, m.conditions)[1] for m in (mixes.good, mixes.bad)
    )
    tests = one_test_of_each(good, bad)
    notes += [f"{test} fails from another cause. To follow it, use --test." for test in tests[1:]]
    session.store.repros.keep(chosen := repro.for_test(next(iter(tests), None)))
    return chosen


def _move_of(name: str, ends: EnvironmentEnds) -> MovedPackage:
    before, after = (str(each[name]) if name in each else None for each in (ends.good, ends.bad))
    return MovedPackage(name=name, before=before, after=after)


def _bisection_of(
    moved: MovedPackage, request: Request, options: RunOptions, mixes: Mixes, guilty: Guilty
) -> tuple[Request, RunOptions]:
    """The search of one package's releases, with the other guilty packages moved."""
    held = mixes.requirements(set(guilty.names) - {moved.name}, free=guilty.moved)
    options = replace(
        options,
        with_=[text for text in held if Requirement(text).name != moved.name],
        python=str(mixes.version(PYTHON, guilty.moved)),
        check=guilty.check,
    )
    torch = None if moved.name == TORCH else str(mixes.version(TORCH, guilty.moved))
    own = {"package": moved.name, "good": moved.before, "bad": moved.after}
    own |= {"torch": torch or request.torch, "good_env": None, "bad_env": None}
    return request.model_copy(update=own), options


def _narrow(moved: MovedPackage, part: Bisection) -> None:
    if part.changes and not part.changes[0].other_bug:
        change = part.changes[0]
        old, new = (each.version for each in change.releases)
        moved.before, moved.after = (old, new) if change.bug_is_new else (new, old)


def _summary(guilty: Guilty, ends: EnvironmentEnds) -> str:
    start = f"The two environments differ in {counted(len(ends.moved), 'version')}"
    if guilty.stopped:
        among = ", ".join(sorted(guilty.moved))
        return f"{start}. The budget ended with the cause among these: {among}."
    if not guilty.names:
        return f"{start}, but it acts alike in both: {guilty.seen}"
    how = "alone" if len(guilty.names) == 1 else "together"
    return f"{start}. Moving {' and '.join(guilty.names)} {how} makes the difference."
