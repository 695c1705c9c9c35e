"""The pieces of a report, a notebook or a script that may be the repro."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt

from torchbisect.engine.inputs.reports.lines import ReportLine, from_transcript, runs_of_code
from torchbisect.engine.inputs.reports.pasted_output import is_output, is_output_line
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import NOTEBOOK_CELLS, REPORT, REPORT_BLOCKS
from torchbisect.runners.common.nesting import load_data
from torchbisect.runners.common.text import from_json, parse, plain_blanks, plain_code

_PYTHON = ("python", "python3", "py", "py3", "ipython", "ipython3", "pycon")
_OTHER_CODE = ("c", "cpp", "c++", "cuda", "diff", "json", "yaml", "toml", "dockerfile")
_FENCE = re.compile(r"(?m)^[ \t>]*(```|~~~)")
_IMPORTS = re.compile(r"(?m)^[ \t]*(import \w|from [\w.]+ import )")
_ERROR = re.compile(r"(?m)^[\w.]+(Error|Exception): ")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])
_MOST_OUTPUT_LINES = 60
_KEPT_OF_OUTPUT = 50_000  # characters, of each output in a notebook
_SHELL_CELL = re.compile(r"\s*%%(bash|sh|script|shell|html|markdown|javascript)")


@dataclass(frozen=True)
class Block:
    lines: list[ReportLine]
    lead: str = ""  # the sentence or heading just before its fence

    @property
    def code(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)

    def place(self, number: int | None) -> str:
        return self.lines[min(number or 1, len(self.lines)) - 1].place

    def __str__(self) -> str:
        texts = (line.text.strip() for line in self.lines)
        statements = (t for t in texts if t and not t.startswith(("import ", "from ", "#")))
        return f"{self.place(1)}, {len(self.lines)} lines: {next(statements, '')[:70]}"


@dataclass(frozen=True)
class Report:
    blocks: list[Block]
    text: str  # the whole text, which is searched for versions
    is_script: bool = False


def read_report(text: str, origin: str) -> Report:
    if origin.endswith(".ipynb") or re.match(r'\s*{\s*"(cells|metadata|nbformat)"', text):
        return _notebook(text, origin)
    REPORT.require(len(text), origin)
    text = from_json(text)  # the API passes on what it was sent
    lines = _numbered(plain_code(text), "line ", 1)
    has_markup = _FENCE.search(text) or from_transcript(lines)
    if _is_python(lines) or (origin.endswith(".py") and not has_markup):
        return Report([Block(lines)] if text.strip() else [], text, is_script=True)
    text = plain_blanks(text)
    lines = list(_split_closing_fences(_numbered(text, "line ", 1)))
    found, lead = [], ""
    for token in _MARKDOWN.parse(Block(lines).code):
        language = token.info.strip().lower().partition(" ")[0]
        if token.type == "fence" and token.map and language not in _OTHER_CODE:
            texts = token.content.rstrip("\n").split("\n")
            own = zip(lines[token.map[0] + 1 :], texts, strict=False)
            inside = [line._replace(text=each) for line, each in own]
            blocks = _blocks_in(inside, is_python=language in _PYTHON)
            found += [Block(block.lines, lead) for block in blocks]
        if token.type == "inline":
            lead = re.split(r"(?<=[.!?])\s+", token.content)[-1]
        elif token.type == "fence":
            lead = ""
    blocks = _likely_repros(found) or _likely_repros(_blocks_in(lines, is_python=False))
    REPORT_BLOCKS.require(len(blocks), origin)
    return Report(blocks, text)


def _split_closing_fences(lines: list[ReportLine]) -> Iterator[ReportLine]:
    """Move a closing fence to its own line. People often put it on their last line of code."""
    for line in lines:
        if glued := re.fullmatch(r"([^`]*[^`\s>])\s*```\s*", line.text):
            yield from (line._replace(text=text) for text in (glued[1], "```"))
        else:
            yield line


def _blocks_in(lines: list[ReportLine], *, is_python: bool) -> list[Block]:
    """Find the code in a fence. One marked as Python is taken whole, unless it contains a log."""
    if typed := list(filter(None, map(_without_magic, from_transcript(lines)))):
        scripts = (Block(run) for run in runs_of_code(lines))
        return [*(block for block in scripts if _IMPORTS.search(block.code)), Block(typed)]
    if is_output(Block(lines).code):
        return []
    lines = _without_output_at_end(lines)
    code = Block(lines).code
    has_log = re.search(r'(?m)^[ \t]*(Traceback \(most|File ".*", line |\$ |[!%]\w)', code)
    if not _ERROR.search(code) and (_is_python(lines) or (is_python and not has_log)):
        return [Block(lines)]
    return list(map(Block, runs_of_code(lines)))


def _without_output_at_end(lines: list[ReportLine]) -> list[ReportLine]:
    """Drop what the code printed, where that was pasted into the same fence."""
    if re.search(r"import .{0,500}?(\*|\b(tensor|array|device)\b)", Block(lines).code):
        return lines
    for number in range(max(1, len(lines) - _MOST_OUTPUT_LINES), len(lines)):
        text = lines[number].text
        starts = is_output_line(text) or re.fullmatch(r"(?i)(outputs?|results?|prints):\s*", text)
        if (
            starts
            and not text[0].isspace()
            and is_output(Block(lines[number:]).code)
            and _is_python(lines[:number])
        ):
            return lines[:number]
    return lines


def _likely_repros(blocks: list[Block]) -> list[Block]:
    """Keep the blocks that look like a repro.

    Output or a quoted statement can parse as Python too.
    """
    kept: list[Block] = []
    doubtful: list[Block] = []
    defined: set[str] = set()  # the names that the kept blocks define or call
    quoted: set[str] = set()  # their lines
    for block in (each for each in blocks if not is_output(each.code)):
        code = block.code.strip()
        work = re.sub(r"(?m)^[ \t]*(import|from) .*|^.*(__version__|torch\.version).*", "", code)
        acts = re.search(r"(?m)^(?!tensor\().*\w\(|^[ \t]*assert ", work)
        is_check = "version" in code and not work.strip()
        is_script = (_IMPORTS.search(code) and not is_check) or (acts and "\n" in code)
        names = re.findall(r"(?<![\w.])[A-Za-z_]\w*", code)
        if is_script or (acts and not defined.isdisjoint(names) and code not in quoted):
            kept.append(block)
            defined.update(re.findall(r"(?m)^[ \t]*(?:(?:def|class) )?(\w+) ?[=(:]", code))
            quoted.update(line.text.strip() for line in block.lines)
        elif acts:
            doubtful.append(block)
    return kept or doubtful


def _is_python(lines: list[ReportLine]) -> bool:
    try:
        return bool(parse(textwrap.dedent(Block(lines).code)).body)
    except SyntaxError:
        return False


def _numbered(text: str, prefix: str, first: int) -> list[ReportLine]:
    lines = text.rstrip("\n").split("\n")
    return [ReportLine(f"{prefix}{number}", line) for number, line in enumerate(lines, first)]


def _notebook(text: str, origin: str) -> Report:
    """Return a notebook's code cells in order, without magics and shell lines."""
    lines: list[ReportLine] = []
    room = REPORT.most  # for outputs, which are only searched for versions
    try:
        cells = load_data(json.loads, text, origin)["cells"]
        NOTEBOOK_CELLS.require(len(cells), origin)
        said = [_joined(cell.get("source")) for cell in cells]
        REPORT.require(sum(map(len, said)), f"the text in the cells of {origin}")
        for number, (cell, source) in enumerate(zip(cells, list(said), strict=True), 1):
            for output in cell.get("outputs", []):
                printed = _joined(output.get("text"))[: min(room, _KEPT_OF_OUTPUT)]
                room -= len(printed)
                said += [printed, "Traceback (most" if "traceback" in output else ""]
            if cell["cell_type"] == "code" and not _SHELL_CELL.match(source):
                lines += _cell_lines(source, number, cell.get("outputs", []))
    except json.JSONDecodeError as error:
        raise BadInputError(
            f"{origin}, line {error.lineno}: broken notebook: {error.msg}"
        ) from None
    except (KeyError, TypeError, AttributeError, ValueError):
        raise BadInputError(
            f"{origin} is not a notebook of format 4 with a list of cells"
        ) from None
    has_code = any(line.text for line in lines)
    return Report([Block(lines)] if has_code else [], "\n".join(said))


def _cell_lines(source: str, number: int, outputs: list[dict[str, Any]]) -> list[ReportLine]:
    """Return a cell's code, and a blank line after it."""
    lines = _numbered(plain_code(source), f"cell {number}, line ", 1)
    if not _is_python(lines):
        lines = list(filter(None, map(_without_magic, lines)))
    if lines and any(output.get("output_type") == "execute_result" for output in outputs):
        lines[-1] = lines[-1]._replace(echoes=True)
    return [*lines, ReportLine(f"cell {number}", "")]


def _joined(text: Any) -> str:
    return from_json("".join(text or ""))


def _without_magic(line: ReportLine) -> ReportLine | None:
    indent, rest = re.findall(r"(\s*)(.*)", line.text)[0]
    if timed := re.match(r"%time(?:it)?(?: -\w ?\d*)* (.*)", rest):
        return ReportLine(line.place, indent + timed[1])
    if variable := re.match(r"%env (\w+)[= ](.*)", rest):
        return ReportLine(line.place, f"{indent}os.environ[{variable[1]!r}] = {variable[2]!r}")
    if re.match(r"[!%]+[a-z]|pip install ", rest) and rest.count(")") <= rest.count("("):
        return ReportLine(line.place, f"{indent}pass") if indent else None
    return line
