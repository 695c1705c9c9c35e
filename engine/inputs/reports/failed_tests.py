"""The tests that failed, from pytest's log or from a JUnit file."""

import re
from pathlib import Path
from xml.etree import ElementTree

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.failures.noise import printable

_ID = r"([\w./-]+\.py(?:::[^\s\[]+(?:\[.*?\](?= - |\s*$| FAILED| ERROR))?)?)"
_FAILED = re.compile(rf"\b(?:FAILED|ERROR) {_ID}|(?<![\w./-]){_ID} (?:FAILED|ERROR)\b")
_LONGEST_LINE = 2000


def read_failures(text: str, origin: str, project: Path) -> tuple[list[str], str]:
    """Return the ids of the failed tests that the project has, and the text of their failures."""
    if text.lstrip().startswith("<"):
        ids, text = _from_junit(text, origin, project)
    else:
        text = re.sub(r"(?m)^(.{0,200}\t)?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", printable(text))
        found = (_FAILED.search(line[:_LONGEST_LINE]) for line in text.split("\n"))
        ids = [each[1] or each[2] for each in found if each]
    if not ids:
        raise BadInputError(f"{origin} names no failed test, as pytest's log or a JUnit file does")
    inside = [each for each in dict.fromkeys(ids) if _is_in(project, each.partition("::")[0])]
    if not inside:
        raise BadInputError(f"{origin} names {ids[0]}, and the project {project} has no such file")
    return inside, text


def _is_in(project: Path, name: str) -> bool:
    is_plain = re.fullmatch(r"\w[\w./-]{0,250}", name) and ".." not in name
    return bool(is_plain) and (project / name).is_file()


def _from_junit(text: str, origin: str, project: Path) -> tuple[list[str], str]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise BadInputError(f"{origin} is not a valid JUnit file: {error}") from None
    ids, messages = [], []
    for case in root.iter("testcase"):
        for failure in (*case.iter("failure"), *case.iter("error")):
            ids.append(_test_id(case.get("classname", ""), case.get("name", ""), project))
            messages += [failure.text or "", failure.get("message", "")]
    return ids, "\n".join(messages)


def _test_id(classname: str, name: str, project: Path) -> str:
    """JUnit joins folders, the file and classes with dots. An error of collection has no class."""
    parts = [*classname.split("."), name] if classname else name.split(".")
    for count in range(len(parts), 0, -1):
        if _is_in(project, file := f"{'/'.join(parts[:count])}.py"):
            return "::".join([file, *parts[count:]])
    return "::".join(parts)
