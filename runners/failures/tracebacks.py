"""Parse exceptions and stacks from the log, for runs in which the probe wrote no report."""

import re
from dataclasses import replace

from torchbisect.runners.failures.failure import Frame, Link, Raised
from torchbisect.runners.failures.noise import printable

_START = "Traceback (most recent call last):"
_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d{1,9}),? in (?P<function>.*)')
_EXCEPTION = re.compile(r"(?P<type>[A-Za-z_][\w.<>]*)(?::\s?(?P<message>.*))?")
_LINKS: dict[str, Link] = {
    "The above exception was the direct cause of the following exception:": "cause",
    "During handling of the above exception, another exception occurred:": "context",
}


def parse_traceback(log: str, longest: int = 8000) -> tuple[Raised, ...]:
    """Return the last chain of exceptions that the log prints, outermost first."""
    text = re.sub(r"(?m)^\[rank\d+\]: ?", "", printable(log))
    blocks = re.split(rf"(?m)^{re.escape(_START)}$", text)[1:]
    chain: list[Raised] = []
    for block in reversed(blocks):
        body, _, last_line = block.rstrip().rpartition("\n")
        link: Link | None = _LINKS.get(last_line) if chain else "raised"
        raised = _parse_block(body if chain else block, longest) if link else None
        if not (raised and link):
            break
        chain.append(replace(raised, link=link))
    return tuple(chain)


def parse_stack(dump: str) -> tuple[Frame, ...]:
    """Return the main thread's stack from faulthandler's output, where that thread comes last."""
    thread = dump.rpartition("(most recent call first):")[2]
    return tuple(reversed(_parse_frames(thread.split("\n"))))


def last_line(log: str) -> str:
    return printable(log).rstrip().rpartition("\n")[2].strip()[:500]


def _parse_block(block: str, longest: int) -> Raised | None:
    lines = block.strip("\n").split("\n")
    for number, line in enumerate(lines):
        if match := _EXCEPTION.fullmatch(line):
            message = "\n".join([match["message"] or "", *lines[number + 1 :]])
            return Raised(match["type"], message[:longest].rstrip(), _parse_frames(lines[:number]))
    return None


def _parse_frames(lines: list[str]) -> tuple[Frame, ...]:
    frames = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if match := _FRAME.fullmatch(line):
            code = following.strip() if following.startswith("    ") else ""
            frames.append(Frame(match["file"], int(match["line"]), match["function"], code))
    return tuple(frames)
