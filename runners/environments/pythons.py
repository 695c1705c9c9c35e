"""Choose one Python for all the requested builds, so that only the build varies."""

from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from torchbisect.runners.builds.build import File
from torchbisect.runners.builds.catalog import Catalog
from torchbisect.runners.builds.index import PackageIndex
from torchbisect.runners.builds.target import Target
from torchbisect.runners.repro.repro import Repro


def rank_pythons(
    offered: Iterable[Target],
    versions: Sequence[Version],
    repros: Sequence[Repro],
    requirements: Sequence[str],
    catalog: Catalog,
    index: PackageIndex,
) -> list[Target]:
    """Rank the Pythons, best first.

    The best lacks wheels for the fewest builds, then for the fewest requirements. Ties keep the
    order in which they were offered.
    """
    choices = list(filter(None, (_wheels_for(Requirement(t), index) for t in set(requirements))))
    gaps: dict[Target, tuple[int, int]] = {}
    for target in offered:
        builds = sum(catalog.wheel(version, target) is None for version in versions)
        others = sum(target.best_wheel(wheels) is None for wheels in choices)
        others += sum(not target.meets(repro.header.requires_python) for repro in repros)
        gaps[target] = builds, others
        if not builds and not others:  # looking for more Pythons takes time
            break
    return sorted(gaps, key=gaps.__getitem__)


def _wheels_for(requirement: Requirement, index: PackageIndex) -> list[File]:
    if requirement.url or requirement.marker:
        return []
    files = [file for file in index.files(requirement.name) if file.is_wheel and not file.yanked]
    return [f for f in files if requirement.specifier.contains(f.version, prereleases=True)]
