"""Put right what a report's script lacks: a package, a launcher, or the packages of its day."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from torchbisect.engine.inputs.reports.headers import FOLLOW_TORCH, merged, with_entries
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.triage.matching import NO_LAUNCHER, missing_module
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.package_names import distribution_of, is_well_known
from torchbisect.runners.repro.repro import Repro, repro_from_files
from torchbisect.runners.results.result import Result


@dataclass(frozen=True)
class Mend:
    repro: Repro
    note: str


def what_it_lacks(
    repro: Repro, report: Reported, result: Result, *, may_install: bool
) -> Mend | None:
    failure = result.failure
    undeclared = re.search(r"imports (\w+), which is not installed", result.reason or "")
    module = undeclared[1] if undeclared else failure and missing_module(failure)
    if module and may_install:
        return _with_package(repro, report, module)
    is_alone = failure and any(NO_LAUNCHER.search(each.message) for each in failure.chain)
    if is_alone and repro.command[0] == "python":
        command = ["torchrun", "--nproc_per_node=2", *repro.command[1:]]
        source = with_entries(repro.source, command=command)
        note = "It needs a launcher, so torchrun starts two ranks of it."
        return Mend(with_script(repro, source), note)
    return None


def _with_package(repro: Repro, report: Reported, module: str) -> Mend | None:
    """A package that only shares a module's name could be anyone's."""
    name = distribution_of(module)
    if name in _declared(repro) or not (name in report.packages or is_well_known(module)):
        return None
    if name in report.packages and name not in FOLLOW_TORCH:
        pin = f"{name}=={report.packages[name]}"
        return Mend(_with_pins(repro, [pin]), f"It needs {pin}, which the report's dump lists.")
    return Mend(_with_pins(repro, [name]), f"It needs {name}, which was added.")


def with_packages_of_its_day(
    session: Session, repro: Repro, report: Reported, build: BuildRef, fixed: FixedInputs
) -> Iterator[Mend]:
    """Pin the dependencies that have moved on since the report: first its own, and then all."""
    if not repro.header.dependencies or session.options.exclude_newer:
        return
    planner = session.pipeline.planner
    today = planner.plan(repro, build, fixed).conditions.environment
    day = report.date or _earliest_day(session, repro, report)
    then = _packages_on(day, session, repro, fixed) if day else {}
    then |= {name: v for name, v in report.packages.items() if today and name in today.packages}
    bare = planner.bare_environment(Version(build.name), fixed.target)
    of_torch = {*bare.packages, *FOLLOW_TORCH}
    moved = {
        name: version
        for name, version in sorted(then.items())
        if name not in of_torch and (not today or today.packages.get(name) != version)
    }
    families = tuple(name.partition("-")[0] for name in _declared(repro))
    own = [name for name in moved if name.startswith(families) or name in report.packages]
    for names in dict.fromkeys(filter(None, [tuple(own), tuple(moved)])):
        pins = [f"{name}=={moved[name]}" for name in names]
        note = f"Its dependencies have moved on since the report, so it has {', '.join(pins)}."
        yield Mend(_with_pins(repro, pins), note)


def _packages_on(
    day: dt.date, session: Session, repro: Repro, fixed: FixedInputs
) -> dict[str, str]:
    """Resolve with that day's torch, since a later one needs later packages. Omit its own."""
    indexes = session.pipeline.indexes
    uploads = indexes.index.files("torch")
    there = {
        each.public_version for each in uploads if each.uploaded and each.uploaded.date() <= day
    }
    if not (torch := max(there.intersection(indexes.catalog.releases()), default=None)):
        return {}
    with session.with_options(replace(session.options, exclude_newer=str(day)), [repro]) as old:
        planner, build = old.pipeline.planner, indexes.catalog.build_ref(torch, fixed.target)
        found = planner.plan(repro, build, replace(fixed, like=None)).conditions.environment
        bare = planner.bare_environment(torch, fixed.target).packages
    return {name: v for name, v in found.packages.items() if name not in bare} if found else {}


def _earliest_day(session: Session, repro: Repro, report: Reported) -> dt.date | None:
    """A saved report has no date. But it is no older than the versions that it names."""
    torch = report.torch or report.bad
    pins = [*([f"torch=={torch}"] if torch else []), *repro.header.dependencies]
    days = []
    for pin in (each for each in map(Requirement, pins) if str(each.specifier).startswith("==")):
        files = session.pipeline.indexes.index.files(pin.name)
        days += [f.uploaded.date() for f in files if f.uploaded and f.version in pin.specifier][:1]
    return max(days, default=None)


def _declared(repro: Repro) -> set[str]:
    return {Requirement(text).name for text in repro.header.dependencies}


def _with_pins(repro: Repro, pins: Sequence[str]) -> Repro:
    mended = with_script(repro, with_entries(repro.source, pins))
    return mended.with_dependencies(merged(repro.header.dependencies, pins))


def with_script(repro: Repro, source: str) -> Repro:
    """Return the repro with another script and its header. What the user has added stays."""
    assert repro.script
    others = dict(list(repro.files.items())[1:])
    new = repro_from_files(Path(repro.script).stem, source.encode(), others)
    own = {Requirement(text).name for text in new.header.dependencies}
    added = [text for text in repro.header.dependencies if Requirement(text).name not in own]
    new = new.with_dependencies([*new.header.dependencies, *added])
    kept = {name: getattr(repro, name) for name in ("name", "trust", "origin", "logins")}
    return replace(new, constraints=repro.constraints, **kept)
