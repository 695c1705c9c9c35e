"""Find the shell commands in a report, and split them into words. No shell ever gets them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from torchbisect.engine.inputs.reports.blocks import Fence, Report

_PROMPT = re.compile(r"\s*(?:(?:\([\w.-]+\) )?(?:\S{1,80}@\S{1,200}[$#]|\$) +|[!%] ?(?=[a-zA-Z]))")
_VARIABLES = r"(?:[A-Z_][A-Z\d_]*=\S* +)"
_KNOWN = re.compile(
    rf"(?:export|env) [A-Z_]\w*=|{_VARIABLES}+[a-z]"
    r"|(?:uv )?pip3? install |uv (?:add|run) |(?:conda|mamba) install |sudo |curl |wget "
    r"|(?:\S{0,200}/)?python[\d.]* +(?:-[a-zA-Z]|\S+\.py)|torchrun +\S|accelerate launch "
    r"|pytest +\S|git (?:clone|checkout|switch) |cd \S"
)
_SPAN = re.compile(r"(?<!`)`([^`\n]{3,500})`(?!`)")
_HEREDOC = re.compile(r"<<-? *['\"]?(\w+)['\"]?")
_LONGEST_LINE, _MOST_LINES = 2000, 200


@dataclass(frozen=True)
class ShellLine:
    text: str
    lead: str  # the sentence that introduces it
    body: str = ""  # of its here-document

    @property
    def commands(self) -> list[list[str]] | None:
        """The commands that `&&` or `;` join. None if its quotes are broken."""
        words = shlex.shlex(self.text, posix=True, punctuation_chars="|&;")
        words.whitespace_split = True
        commands: list[list[str]] = [[]]
        try:
            for word in words:
                if word in ("&&", ";"):
                    commands.append([])
                else:
                    commands[-1].append(word)
        except ValueError:
            return None
        return list(filter(None, commands))


def shell_lines(report: Report) -> list[ShellLine]:
    """Those of fences come first, since a sentence often names a command only in passing."""
    found = [line for fence in report.fences for line in _in_fence(fence)]
    for line in report.prose.split("\n"):
        text = line[:_LONGEST_LINE].strip()
        if _PROMPT.match(text) or _is_only_a_command(text):
            found.append(ShellLine(_without_prompt(text), ""))
        for sentence in re.split(r"(?<=[.!?])\s+(?=[A-Z])", text):
            spans = (_without_prompt(each) for each in _SPAN.findall(sentence))
            found += [ShellLine(each, sentence) for each in spans if _KNOWN.match(each)]
    return list(dict.fromkeys(found))[:_MOST_LINES]


def _is_only_a_command(text: str) -> bool:
    """A sentence may start like one, and its words are no packages to install."""
    has_signs = re.search(r" --?\w|==|://|&&|\.py$|^\w+=|^\S+ \S+ \S+$", text)
    is_sentence = re.search(r"\b(and|but|the|then|is|it|for|with|gives|fails|works) |[.,:]$", text)
    return bool(_KNOWN.match(text) and has_signs and not is_sentence)


def _without_prompt(text: str) -> str:
    prompt = _PROMPT.match(text)
    return text[prompt.end() if prompt else 0 :].strip()


def _in_fence(fence: Fence) -> Iterator[ShellLine]:
    lines = iter(re.sub(r"\\\n\s*", " ", fence.text).split("\n"))
    # People mark a log as `bash` too, and one with prompts has their output between them.
    is_script = fence.is_shell and not re.search(r"(?m)^\s*\$ |Traceback|Error: ", fence.text)
    for line in (each[:_LONGEST_LINE] for each in lines):
        text = _without_prompt(line)
        is_command = _KNOWN.match(text) or (is_script and re.match(r"[a-z.][\w./-]* ", text))
        if not (is_command or re.match(r"cat .*<<", text) or _PROMPT.match(line)):
            continue
        end = _HEREDOC.search(text)
        yield ShellLine(text, fence.lead, _up_to(end[1], lines) if end else "")


def _up_to(end: str, lines: Iterator[str]) -> str:
    return "".join(f"{line}\n" for line in takewhile(lambda line: line.strip() != end, lines))
