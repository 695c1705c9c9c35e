"""Turn two snapshots into two sets of versions that can be installed here."""

import re
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchbisect.engine.inputs.environments.snapshot import Snapshot
from torchbisect.engine.trials.side import BAD, GOOD
from torchbisect.runners.builds.target import Target
from torchbisect.runners.builds.versions import select_version
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.parallel import in_parallel
from torchbisect.runners.pipeline.pipeline import Pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import Repro

PYTHON, TORCH = "python", "torch"
Versions = dict[str, Version]  # Python is one of them
# Each build of torch brings its own versions of these.
_PART_OF_TORCH = re.compile(
    r"nvidia-(cu|nccl|nv).*|cuda-(toolkit|bindings|pathfinder)|(pytorch-)?triton(-rocm|-xpu)?"
)
_REQUESTS_AT_ONCE, _MOST_NAMED = 8, 12


@dataclass(frozen=True)
class EnvironmentEnds:
    good: Versions
    bad: Versions
    notes: list[str]

    @property
    def moved(self) -> list[str]:
        names = sorted(self.good.keys() | self.bad.keys())
        return [name for name in names if self.good.get(name) != self.bad.get(name)]


def installable_ends(
    pipeline: Pipeline, repro: Repro, snapshots: tuple[Snapshot, Snapshot], torch: str | None
) -> EnvironmentEnds:
    """`torch` is the version to use if neither lists one."""
    notes: list[str] = []
    good, bad = (_listed(pipeline, repro, each) for each in snapshots)
    if (TORCH in good) != (TORCH in bad):
        lacking = (snapshots[BAD] if TORCH in good else snapshots[GOOD]).origin
        raise BadInputError(f"{lacking} lists no torch, but the other environment does")
    for versions in (good, bad):
        wanted = str(versions.get(TORCH) or torch or "latest")
        versions[TORCH] = select_version(wanted, pipeline.catalog)
    targets = _targets(pipeline, repro, snapshots, [good, bad], notes)
    absent: set[str] = set()
    with pipeline.progress.step("look up the packages of both environments"):
        for versions, target in zip((good, bad), targets, strict=True):
            absent |= _without_wheel(pipeline, versions, target)
            versions[PYTHON] = Version(target.python)
    local = {canonicalize_name(name) for each in snapshots for name in each.local}
    if left_out := sorted((absent | local) - {canonicalize_name(repro.suite)}):
        moved = [n for n in left_out if n in local or good.get(n) != bad.get(n)]
        names = ", ".join(moved[:_MOST_NAMED])
        if len(moved) > _MOST_NAMED:
            names += ", and more"
        if moved:
            notes.append(
                f"These have no wheel on the index, so their moves were not tested: {names}."
            )
    kept = ({n: v for n, v in each.items() if n not in absent | local} for each in (good, bad))
    return EnvironmentEnds(next(kept), next(kept), notes)


def _listed(pipeline: Pipeline, repro: Repro, snapshot: Snapshot) -> Versions:
    """`--with` holds in both environments, and a project's own code is the one in its folder."""
    held = {Requirement(text).name for text in pipeline.options.with_}
    held |= {canonicalize_name(repro.suite)} if repro.project else set()
    packages = _as_of(pipeline, repro, snapshot.day) if snapshot.day else snapshot.packages
    return {n: v for n, v in packages.items() if n not in held and not _PART_OF_TORCH.fullmatch(n)}


def _as_of(pipeline: Pipeline, repro: Repro, day: str) -> Versions:
    files = (each for each in pipeline.indexes.index.files(TORCH) if each.uploaded)
    released = {f.public_version for f in files if f"{f.uploaded:%Y-%m-%d}" <= day}
    torch = max(released.intersection(pipeline.catalog.releases()), default=None)
    if torch is None:
        raise BadInputError(f"the index lists no release of torch with a date up to {day}")
    with pipeline.with_options(replace(pipeline.options, exclude_newer=day), [repro]) as dated:
        target = dated.planner.choose_target([repro], [torch])
        fixed = FixedInputs(target, tuple(pipeline.options.with_))
        plan = dated.planner.plan(repro, dated.catalog.build_ref(torch, target), fixed)
    if refusal := plan.refusal:
        raise BadInputError(f"the dependencies cannot be resolved as of {day}: {refusal.reason}")
    planned = plan.conditions
    assert planned.environment
    return {n: Version(Version(v).public) for n, v in planned.environment.packages.items()}


def _targets(
    pipeline: Pipeline,
    repro: Repro,
    snapshots: tuple[Snapshot, Snapshot],
    ends: list[Versions],
    notes: list[str],
) -> list[Target]:
    """Each gets its own Python if that is known and can be had, and otherwise both get one."""
    stated = [each.python for each in snapshots if each.python]
    if stated and not pipeline.options.python:
        try:
            return [pipeline.executor.runner.target(each) for each in (stated[0], stated[-1])]
        except BadInputError as error:
            notes.append(f"Both environments were given the same Python, since {error}.")
    also = [
        f"{name}=={version}" for each in ends for name, version in each.items() if name != TORCH
    ]
    return [pipeline.planner.choose_target([repro], [each[TORCH] for each in ends], also)] * 2


def _without_wheel(pipeline: Pipeline, versions: Versions, target: Target) -> set[str]:
    def has_wheel(name: str) -> bool:
        files = pipeline.indexes.index.files(name)
        return bool(target.best_wheel(f for f in files if f.public_version == versions[name]))

    names = [name for name in versions if name != TORCH]
    found = in_parallel(has_wheel, names, _REQUESTS_AT_ONCE, pipeline.progress)
    return {name for name, has in zip(names, found, strict=True) if not has}
