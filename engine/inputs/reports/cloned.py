"""The project of a report that says to clone a repository and start something in it."""

import re
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from torchbisect.engine.history.clones import Clones
from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.inputs.reports.recipe import Recipe
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import TOML
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.common.text import decode
from torchbisect.runners.pipeline.cache import open_cache
from torchbisect.runners.projects.reading import load_project
from torchbisect.runners.repro.repro import Repro

_NAME = r"/(\w[\w.-]*/\w[\w.-]*?)(?:\.git)?/?"


class NotClonedError(Exception):
    """Its argument continues the word "since"."""


def cloned_project(
    recipe: Recipe, origin: str, settings: Settings, progress: Progress
) -> tuple[Repro, str]:
    """Return the project, which is a stranger's, and its place for `--project`."""
    root, commit = settings.github_url.rstrip("/"), recipe.commit or "HEAD"
    url = re.sub(r"^git@([\w.-]+):", r"https://\1/", recipe.clone or "")
    if not (name := re.fullmatch(re.escape(root) + _NAME, url)):
        raise NotClonedError(f"it is no repository of {root}")
    if name[1] == "pytorch/pytorch":
        raise NotClonedError("torch itself comes from its wheels")
    if not re.fullmatch(r"\w[\w./-]*", commit):
        raise NotClonedError(f"{commit!r} is not the name of a commit")
    if not settings.upstream:
        raise NotClonedError("TORCHBISECT_UPSTREAM is off")
    cache = open_cache(settings, progress)
    try:
        with Clones(cache, progress, {}).strangers_checkout(f"{root}/{name[1]}", commit) as folder:
            _mark_as_strangers(folder / "pyproject.toml", origin, recipe)
            place = f"{folder}[{','.join(recipe.extras or ())}]"
            project = load_project(place, recipe.commands[0], name[1].rpartition("/")[2])
    except (HistoryError, BadInputError, TOMLKitError) as error:
        raise NotClonedError(str(error).removesuffix(".")) from None
    finally:
        cache.work_folders.release()
    return project.as_strangers().with_dependencies(recipe.requirements), place


def _mark_as_strangers(path: Path, origin: str, recipe: Recipe) -> None:
    """Its own settings for torchbisect are replaced, so it stays a stranger's for any command."""
    is_plain = path.is_file() and not path.is_symlink()
    document = tomlkit.parse(decode(TOML.read_file(path), path.name) if is_plain else "")
    tools = document.setdefault("tool", tomlkit.table(is_super_table=True))
    if not isinstance(tools, dict):
        raise BadInputError("its pyproject.toml is broken")
    tools["torchbisect"] = {"run": {"origin": origin, "env": recipe.variables}}
    path.unlink(missing_ok=True)
    path.write_text(tomlkit.dumps(document), encoding="utf-8")
