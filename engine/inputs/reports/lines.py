"""Separate a report's code from its prose, logs and shell commands, line by line."""

import ast
import difflib
import keyword
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from torchbisect.engine.inputs.reports.pasted_output import is_output_line, shortened
from torchbisect.runners.common.text import parse


class ReportLine(NamedTuple):
    place: str  # in the report, for messages
    text: str
    echoes: bool = False  # a prompt or a notebook shows the value of an expression here


_PROMPT = re.compile(r"\s*(>>>|In \[\d*]:)( |$)")
_CONTINUED = re.compile(r"\s*(\.\.\.:?|>>>|In \[\d*]:)( |$)")
_START = re.compile(
    r"\s*(import [\w.]+\s*($|,|;|#|as )|from [\w.]+ import |(async )?def \w+|class \w+\s*[(:]"
    r"|@[\w.]+\s*($|\()|# /// script|[\w.]+(\[.*])?(, \w+)*(: [\w.]+)? ?= ?[^=]|[\w.]+\("
    r"|(with|for|if|while) [^(=.]*[(=.].*:$|try:$|assert \S)"
)
_NOISE = re.compile(
    r"\s*(\$ |>>>|In \[\d*]:|PS [A-Z]:|\(\w+\) \S*[$#>] |\S+@\S+[$#] |\[(pip3?|conda|rank\d+)]"
    r"|[!%]\w|! \w"
    r"|([A-Z_]+=\S+ )*(pip3?|uv|conda|python[\d.]*|pytest|torchrun|export|cd|git) [\w./-]"
    r"|[VIWE]\d{4} \d\d:|\S+\.py:\d+: |File \".*\", line \d|[\w.]+(Error|Exception|Warning): "
    r"|(tensor|array|torch\.Size)\(.*\)$|[-=*_]{4,}$|</?\w+>)"
)
_SHELL_VARIABLE = re.compile(r"[A-Z_]+=\S+ +\w")  # a variable before a command
_TRACEBACK = re.compile(
    r"\s*((\[rank\d+]: )?Traceback \(most recent|(.*\s)?File \"[^\"]*\", line \d+, in \S+$"
    r"|\S+\.py:\d+: in \S|Cell In ?\[\d+], line|File \S+\.py:\d+, in )"
)
_ENVIRONMENT = re.compile(r"\s*(Collecting environment information|PyTorch version:)")
_WORDS = re.compile(r"(?<![\w.])([A-Za-z][\w']*),? +(?=([A-Za-z][\w']*))")
_QUOTED = re.compile(r"""("[^"]*"|(?<!\w)'[^']*'|#.*)""")


def from_transcript(lines: Sequence[ReportLine]) -> list[ReportLine]:
    """Return what was typed at the prompts, if there are any, without the output."""
    typed: list[ReportLine] = []
    is_open = is_prompted = in_string = False
    for place, text, _ in lines:
        prompt = None if in_string else (_CONTINUED if is_open else _PROMPT).match(text)
        in_string ^= not prompt and _toggles_string(text)  # prompts in a doctest do not count
        # IDLE shows no prompt before the lines of a body.
        is_body = is_open and text[:1].isspace() and _opens_a_body(typed[-1].text)
        if prompt and prompt[1] == "...:" and text[prompt.end() :].strip():
            _silence_cell(typed)
        if prompt or (is_body and not is_prompted):
            typed.append(ReportLine(place, text[prompt.end() if prompt else 0 :], echoes=True))
        is_open = bool(prompt) or (is_body and not is_prompted)
        is_prompted = bool(prompt) and not _PROMPT.match(text)
    return typed


def _silence_cell(typed: list[ReportLine]) -> None:
    """IPython shows only the value of a cell's last line."""
    last = next((n for n in reversed(range(len(typed))) if typed[n].text.strip()), None)
    if last is not None:
        typed[last] = typed[last]._replace(echoes=False)


def _opens_a_body(text: str) -> bool:
    return text[:1].isspace() or text.endswith(":")


class _Run:
    """The lines of code so far, with the names and the open brackets that they have."""

    def __init__(self) -> None:
        self.lines: list[ReportLine] = []
        self.names: set[str] = set()
        self._open_brackets = 0

    def append(self, line: ReportLine) -> None:
        self.lines.append(line)
        bare = _QUOTED.sub("", line.text)
        self.names.update(re.findall(r"(?<![\w.])\w+", bare))
        self._open_brackets += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))

    @property
    def has_open_bracket(self) -> bool:
        return self._open_brackets > 0

    def finished(self) -> Iterator[list[ReportLine]]:
        """Drop trailing comments, since a Markdown heading also parses as a comment."""
        lines = list(self.lines)
        while lines and (not lines[-1].text.strip() or lines[-1].text.startswith("#")):
            lines.pop()
        if lines:
            yield lines


def runs_of_code(lines: Sequence[ReportLine]) -> Iterator[list[ReportLine]]:
    """Find stretches of code. A doubtful line inside one stays, so that a typo is reported."""
    run = _Run()
    depth, in_string, in_log = 0, False, False
    for number, line in enumerate(lines):
        text = shortened(line.text)
        indent = len(text) - len(text.lstrip())
        if run.lines and (in_string or not text.strip()):
            run.append(line)
        elif _TRACEBACK.match(text) or _ENVIRONMENT.match(text):
            yield from run.finished()
            run, in_log = _Run(), True
        elif run.lines and (
            (indent > depth and not _is_prose(run, text)) or _continues_code(run, text)
        ):
            run.append(line)
        else:
            yield from run.finished()
            # Logs quote code too, so after a log a line needs stronger evidence to count as code.
            is_fresh = not lines[number - 1].text.strip() or not indent
            begins = (
                re.match(r"\s*(import|from|def|class|@|# ///)|\w.*torch\.\w", text) and is_fresh
            )
            is_code = _START.match(text) and not _ends_code(text) and (begins or not in_log)
            is_start = is_code or (_is_misspelt_import(text) and (is_fresh or not in_log))
            run, depth = _Run(), indent
            if is_start:
                run.append(line)
            in_log = in_log and not is_start
        if run.lines and run.lines[-1] is line:
            in_string ^= _toggles_string(line.text)
    yield from run.finished()


def _toggles_string(text: str) -> bool:
    return (text.count('"""') + text.count("'''")) % 2 == 1


def _is_prose(run: _Run, text: str) -> bool:
    """Return whether an indented line is a sentence, and not part of the code above it."""
    if _toggles_string(text) or not re.match(r"\s*[A-Za-z`]", text):
        return False
    is_wordy = _is_wordy(text) or re.fullmatch(r"\s*[A-Z][a-z']*(,? [\w']+)*[.!?:]?\s*", text)
    if not (is_wordy and _ends_code(text)):
        return False
    return not run.has_open_bracket and not run.lines[-1].text.endswith("\\")


def _is_wordy(text: str) -> bool:
    """Return whether plain words follow each other several times, which they never do in code."""
    pairs = re.findall(r"(?<![\w.])([A-Za-z][\w']*) +(?=([A-Za-z][\w']*))", _QUOTED.sub("", text))
    plain = [pair for pair in pairs if not any(map(keyword.iskeyword, pair))]
    return len(plain) >= 2 and not _toggles_string(text) and not re.search(r"\\[\"']", text)


def _continues_code(run: _Run, text: str) -> bool:
    """Return whether a line continues the code.

    A line always does so inside an open bracket, or if it uses only names from the code before it.
    """
    if (
        run.has_open_bracket
        and len(_WORDS.findall(_QUOTED.sub("", text))) < 3
        and not _NOISE.match(text)
    ):
        return True
    with suppress(SyntaxError):
        names = {n.id for n in ast.walk(parse(text.strip())) if isinstance(n, ast.Name)}
        if names and names <= run.names and not text.strip().isalpha():
            return True
    return not _ends_code(text, is_apart=not run.lines[-1].text.strip())


def _is_misspelt_import(text: str) -> bool:
    found = re.fullmatch(r"\s*(?:[a-z]{3,5} [\w.]+ )?([a-z]{5,7}) [\w.]+(, \w+| as \w+)*\s*", text)
    return bool(found and difflib.get_close_matches(found[1], ["import"], cutoff=0.8))


def _ends_code(text: str, *, is_apart: bool = False) -> bool:
    if _NOISE.match(text) or _SHELL_VARIABLE.match(text):
        return True
    if _is_misspelt_import(text):
        return False
    # `x = tensor(1)` may be output, but it may also be code that imported `tensor`.
    if _is_wordy(text) or (is_output_line(text) and not re.match(r"\s*\w+ = ", text)):
        return True
    bare = _QUOTED.sub("", text).strip()
    words = re.findall(r"[\w']+", bare)
    pairs = [
        pair
        for pair in _WORDS.findall(bare)
        if not any(map(keyword.iskeyword, pair)) and f"{pair[0]}," not in bare
    ]
    if not words or keyword.iskeyword(words[0]) or words[0] in ("match", "case"):
        is_sentence = len(words) > 3 and bool(pairs) and not re.search(r"[()=\[]", bare)
        return is_sentence and not _START.match(bare) and words[0] != "import"
    if re.match(r"[A-Z][a-z]+,? \(", bare):
        return True
    if re.search(r"[(=\[]", bare):
        return len(pairs) > 1 and not re.match(r"[\w.]+(, \w+)*\s*[(=\[]", bare)
    is_closing = bare[0] in ")]}"
    is_lone_typo = len(words) <= 4 and bare[0].islower() and bare[-1] not in ":.?!"
    return not is_closing and not (
        is_lone_typo and len(words) > 1 and (" ." in bare or not is_apart)
    )
