"""Find the exceptions, warnings and log lines in a text: a report, or the log of a run."""

import re
from typing import NamedTuple

_NAME = (
    r"(?:[a-z_]\w{0,60}\.){0,8}(?P<name>(?:[A-Z_]\w{0,60})?(?:Error|Exception|Warning))"
    r"|torch(?:\.[a-z_]\w{0,60}){1,8}\.(?P<of_torch>[A-Z]\w{1,60})"
    r"|(?P<of_dynamo>Unsupported|BackendCompilerFailed|GuardOnDataDependentSymNode)"
)
_RAISED = re.compile(rf"(?<![\w.])(?<!except )(?<!class )(?:{_NAME})(?::(?: +|$)|$)")
_MARGIN = re.compile(r"^\s*(?:\[rank\d+]:|E(?=\s)|[|>#]+)?\s*")
_LOG_LINE = re.compile(
    r"[VIWE]\d{4} [\d:.]{8,20} [^\]]{0,300}\] (?:\[[\d/_]+\] )?(?:\[__(\w+)\] )?(\S.*)"
)
_LABELS = ("Error", "Warning")  # people put them before any text
_LONGEST_LINE, _MOST_MESSAGES = 1000, 30


class Message(NamedTuple):
    name: str  # the exception's type, or for a log line the name that TORCH_LOGS has for it
    text: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))

    @property
    def is_warning(self) -> bool:
        return self.name.endswith("Warning")


def raised_in(text: str) -> list[Message]:
    """Return the exceptions and warnings in order, without those that only wrap another."""
    lines = [_MARGIN.sub("", line[:_LONGEST_LINE]).rstrip() for line in text.split("\n")]
    lines = list(filter(None, lines))
    found: dict[Message, None] = {}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if not (message := _innermost(line)):
            continue
        if line.endswith(":") and not _RAISED.search(following):
            message = message._replace(text=f"{message.text} {following}".strip())
        if not message.text.endswith(":") and message.name != "ChildFailedError":
            found[message] = None
    return list(found)[-_MOST_MESSAGES:]


def _innermost(line: str) -> Message | None:
    named = (each for each in _RAISED.finditer(line) if each["name"] not in _LABELS)
    found = next(named, None)
    if found is None or (found.end() == len(line) and found.start()):  # a sentence may end so
        return None
    text, before = line[found.end() :], line[: found.start()]
    if before[-1:] in ("`", '"') and before[-1] in text:
        text = text.rpartition(before[-1])[0] if text.count("`") > 2 else text.split(before[-1])[0]
    while inner := _RAISED.match(text):
        found, text = inner, text[inner.end() :]
    return Message(found["name"] or found["of_torch"] or found["of_dynamo"], text.strip())


def logged_in(text: str) -> list[Message]:
    """Return the lines of torch's own log, without their time and their place."""
    lines = (_LOG_LINE.search(line[:_LONGEST_LINE]) for line in text.split("\n"))
    return list(dict.fromkeys(Message(each[1] or "", each[2].strip()) for each in lines if each))
