"""Limits on the repros that API clients may submit, beyond those on any stranger's code."""

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.options import LONGEST_REMOTE_SECONDS
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.repro.strangers import require_allowed_sources

MOST_DEPENDENCIES = 100


def require_acceptable(repro: Repro, settings: Settings, field: str) -> None:
    header, options = repro.header, repro.header.options
    require_allowed_sources(repro, settings.repositories, field)
    if len(header.dependencies) > MOST_DEPENDENCIES:
        raise BadInputError(f"{repro.name} has over {MOST_DEPENDENCIES} dependencies", field)
    if options.timeout > LONGEST_REMOTE_SECONDS:
        raise BadInputError(f"{repro.name}: its timeout is over {LONGEST_REMOTE_SECONDS} s", field)
