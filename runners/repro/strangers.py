"""What a stranger's code may choose, and when it may run. The service has the same rules."""

from collections.abc import Iterable, Mapping

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.trust import SandboxKind, Trust
from torchbisect.runners.repro.repro import Repro

MOST_DEPENDENCIES = 100
LONGEST_REMOTE_SECONDS = 3600
_LACKING = {
    "landlock": "this machine's sandbox is only Landlock, which is not enough for that",
    "none": "this machine has no sandbox",
}


def require_index_names(requirements: Iterable[str], field: str | None = None) -> None:
    for text in requirements:
        name, has_url, _ = text.partition("@")
        if has_url:
            raise BadInputError(
                f"{name.strip()} has a URL, and a stranger's code installs from the index only",
                field,
            )


def require_acceptable(
    repro: Repro, repositories: Mapping[str, str], field: str | None = None
) -> None:
    """Refuse a stranger's header that names a wheel or a repository, or that asks for too much.

    `repositories` are those of our settings.
    """
    if len(repro.header.dependencies) > MOST_DEPENDENCIES:
        raise BadInputError(f"{repro.name} has over {MOST_DEPENDENCIES} dependencies", field)
    if repro.header.options.timeout > LONGEST_REMOTE_SECONDS:
        raise BadInputError(f"{repro.name}: its timeout is over {LONGEST_REMOTE_SECONDS} s", field)
    require_index_names(repro.header.dependencies, field)
    for package, source in repro.header.options.packages.items():
        if source.repo and source.repo != repositories.get(package):
            raise BadInputError(
                f"{repro.name} is a stranger's code, and names a repository for {package} that is "
                "not among TORCHBISECT_REPOSITORIES",
                field,
            )


def why_consent_is_needed(name: str, trust: Trust, sandbox: SandboxKind) -> str | None:
    """Return why this code needs --yes here, or None if it does not."""
    if trust.is_kept_in_by(sandbox):
        return None
    what = f"{name} is a stranger's code"
    if trust is Trust.CANDIDATE:
        what = f"shrink runs scripts that nobody has read, which may do what {name} never did"
    return (
        f"{what}, and {_LACKING[sandbox]}. `torchbisect doctor` says what would give a better "
        "one. To run it anyway, pass --yes, or give a service TORCHBISECT_TRUST_SUBMITTED=on."
    )
