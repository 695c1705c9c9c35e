"""Limits on the repros and requirements that API clients may submit."""

from collections.abc import Iterable

from packaging.requirements import Requirement

from runners.common.errors import BadInputError
from runners.common.settings import Settings
from runners.options import LONGEST_REMOTE_SECONDS
from runners.repro.repro import Repro

MOST_DEPENDENCIES = 100


def require_index_names(requirements: Iterable[str], field: str) -> None:
    for text in requirements:
        if Requirement(text).url:
            name = Requirement(text).name
            raise BadInputError(
                f"{name} has a URL: the service installs from its index only", field
            )


def require_acceptable(repro: Repro, settings: Settings, field: str) -> None:
    header, options = repro.header, repro.header.options
    require_index_names(header.dependencies, field)
    if len(header.dependencies) > MOST_DEPENDENCIES:
        raise BadInputError(f"{repro.name} has over {MOST_DEPENDENCIES} dependencies", field)
    if options.timeout > LONGEST_REMOTE_SECONDS:
        raise BadInputError(f"{repro.name}: its timeout is over {LONGEST_REMOTE_SECONDS} s", field)
    for package, source in options.packages.items():
        if source.repo and source.repo != settings.repositories.get(package):
            raise BadInputError(
                f"{repro.name} names a repository for {package} that is not among this service's "
                "TORCHBISECT_REPOSITORIES",
                field,
            )
