"""Load the current files of a project that the operator has configured."""

from torchbisect.engine.history.clones import Clones
from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.sources import Repository
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.logins import logins_in, without_logins
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.pipeline.cache import open_cache
from torchbisect.runners.projects.reading import load_project, split_extras
from torchbisect.runners.repro.repro import Repro


def configured_project(settings: Settings, name: str) -> Repro:
    project = settings.projects[name]
    place, _ = split_extras(project.source)
    if not Repository(place, None).is_remote:
        return load_project(project.source, project.command, name, [settings.home, settings.cache])
    if not settings.upstream and not place.startswith("file:"):
        raise BadInputError(f"the project {name} is remote, and TORCHBISECT_UPSTREAM is off")
    clones = Clones(open_cache(settings, Progress()), Progress(), logins_in(place))
    try:
        with clones.checkout(without_logins(place), project.ref, None) as folder:
            extras = project.source.removeprefix(place)
            return load_project(f"{folder}{extras}", project.command, name)
    except HistoryError as error:
        raise BadInputError(f"the project {name} cannot be fetched: {error}") from None
