"""Read a project's requirements from its metadata, dependency groups or requirements files."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.common.text import decode_script
from torchbisect.runners.projects.tools import groups_of_tools, poetry_requirements

_TEST_GROUPS = ("test", "tests", "testing")
_TEST_LISTS = ("requirements-test.txt", "test-requirements.txt", "tests/requirements.txt")
# More lists for tests, and those for development, which count if nothing else is declared.
_OTHER_LISTS = (
    r"requirements[-_/](test|tests|testing)\.txt|(test|tests)[-_/]requirements\.txt",
    r"requirements[-_/]dev\.txt|dev[-_]requirements\.txt",
)


def selected(
    name: str, declared: Sequence[str], extras: Sequence[str], target: Target
) -> list[str]:
    """Return the requirements that apply to this Python and these extras, without markers."""
    python = {"python_version": target.python, "python_full_version": f"{target.python}.0"}
    chosen, found = ["", *extras], []
    for extra in chosen:  # the list grows when one extra includes another
        for each in map(Requirement, declared):
            if each.marker and not each.marker.evaluate(python | {"extra": extra}):
                continue
            each.name, each.marker = canonicalize_name(each.name), None
            if each.name == name:
                chosen += sorted(set(map(canonicalize_name, each.extras)) - set(chosen))
            else:
                found.append(str(each))
    return list(dict.fromkeys(found))


def for_tests(pyproject: dict[str, Any], files: Mapping[str, bytes]) -> list[str]:
    """Return the requirements of the test groups (or else `dev`) and of the test files."""
    groups = dict(pyproject.get("dependency-groups", {}))
    for name, texts in groups_of_tools(pyproject):
        # A tool may spell the name of a standard group in another way, which means the same.
        same = (key for key in groups if canonicalize_name(key) == canonicalize_name(name))
        key = next(same, name)
        groups[key] = [*groups.get(key, []), *texts]
    names = [name for name in _TEST_GROUPS if name in groups] or ["dev"]
    found = _in_groups(groups, [name for name in names if name in groups])
    for_tests, for_development = ([p for p in files if re.fullmatch(e, p)] for e in _OTHER_LISTS)
    paths = [path for path in files if path in (*_TEST_LISTS, *for_tests)]
    if not paths and not found:
        paths = for_development
    return found + [text for path in paths for text in listed_in(files, path)]


def _in_groups(groups: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    try:
        return list(dict.fromkeys(dependency_groups.resolve(groups, *names))) if names else []
    except (LookupError, TypeError, ValueError) as error:
        raise SetupError(f"the project's dependency groups are not valid: {error}") from None


def without_package(pyproject: dict[str, Any], files: Mapping[str, bytes]) -> list[str]:
    """Return the requirements of a project that is not installed itself."""
    found = [*pyproject.get("project", {}).get("dependencies", []), *poetry_requirements(pyproject)]
    lists = (
        "requirements.txt",
        *(f"requirements/{name}.txt" for name in ("base", "main", "common")),
    )
    checked = [_checked(text, "pyproject.toml") for text in found]
    return checked + [text for path in lists for text in listed_in(files, path)]


def listed_in(files: Mapping[str, bytes], path: str, above: Sequence[str] = ()) -> Iterator[str]:
    """Read a requirements file. Options other than `-r` are ignored; a path means the project."""
    text = (
        decode_script(files.get(path, b""), path).replace("\\\n", " ") if path not in above else ""
    )
    for line in text.split("\n"):
        words = f" {line}".partition(" #")[0].partition(" --hash")[0].split()
        if len(words) > 1 and words[0] in ("-r", "--requirement"):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), words[1]))
            yield from listed_in(files, other, [*above, path])
        elif words and re.match(r"[\w+]+://", words[0]) and not words[0].endswith(".whl"):
            yield f"{words[0].partition('#egg=')[2].partition('&')[0] or 'unnamed'} @ {words[0]}"
        elif words and not words[0].startswith(("-", ".")):
            yield _checked(" ".join(words), path)


def _checked(text: str, origin: str) -> str:
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise SetupError(
            f"{origin} of the project lists {text!r}, which is not a valid requirement"
        ) from None
