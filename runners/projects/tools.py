"""What Poetry, PDM, Hatch and uv keep in their own tables of pyproject.toml."""

from collections.abc import Iterator, Mapping
from typing import Any

from torchbisect.runners.common.errors import SetupError

# Hatch's environments, by the name of the dependency group that each stands for.
_HATCH = {"hatch-test": "test", "default": "dev"}


def is_package(pyproject: dict[str, Any], files: Mapping[str, bytes]) -> bool:
    tool = pyproject.get("tool", {})
    switches = [("poetry", "package-mode"), ("pdm", "distribution"), ("uv", "package")]
    if any(tool.get(name, {}).get(key) is False for name, key in switches):
        return False
    is_declared = bool({"project", "build-system"} & pyproject.keys()) or "poetry" in tool
    return is_declared or "setup.py" in files or b"[options" in files.get("setup.cfg", b"")


def groups_of_tools(pyproject: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Yield each group's name with its requirements. A name may come more than once."""
    poetry, pdm, hatch, uv = (
        pyproject.get("tool", {}).get(name, {}) for name in ("poetry", "pdm", "hatch", "uv")
    )
    for name, group in poetry.get("group", {}).items():
        yield name, _from_poetry(group.get("dependencies", {}))
    yield "dev", _from_poetry(poetry.get("dev-dependencies", {})) + uv.get("dev-dependencies", [])
    for name, texts in pdm.get("dev-dependencies", {}).items():
        yield name, [text for text in texts if not text.startswith("-e")]
    for name, table in hatch.get("envs", {}).items():
        texts = [*table.get("dependencies", []), *table.get("extra-dependencies", [])]
        # Braces are Hatch's placeholders, for paths and the like.
        yield _HATCH.get(name, name), [text for text in texts if "{" not in text]


def poetry_requirements(pyproject: dict[str, Any]) -> list[str]:
    return _from_poetry(pyproject.get("tool", {}).get("poetry", {}).get("dependencies", {}))


def _from_poetry(table: Mapping[str, Any]) -> list[str]:
    found = []
    for name, value in table.items():
        from poetry.core.factory import Factory  # it is slow to import

        for each in value if isinstance(value, list) else [value]:
            if name != "python" and not (isinstance(each, dict) and {"path", "file"} & each.keys()):
                try:
                    found.append(Factory.create_dependency(name, each).to_pep_508())
                except (ValueError, KeyError, TypeError) as error:
                    raise SetupError(
                        f"pyproject.toml has a broken entry for {name}: {error}"
                    ) from None
    return found
