"""The pieces of a report, a notebook or a script that may be the repro."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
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
_SHELLS = ("bash", "sh", "shell", "zsh", "console", "shell-session")
_FILE = (
    r"(?<![\w./-])(?:\./)?((?:\w[\w-]{0,40}/){0,4}\w[\w-]{0,60}\.(?:py|ya?ml|json|toml|csv|cfg))"
)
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
    name: str = ""  # of the file that the report says it is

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
class Fence:
    """A fenced part of a report, or a cell of a notebook."""

    text: str
    lead: str = ""
    name: str = ""
    is_shell: bool = False
    output: str = ""  # its lines that may be what a program printed


@dataclass(frozen=True)
class Report:
    blocks: list[Block]
    text: str  # the whole text, which is searched for versions
    is_script: bool = False
    fences: list[Fence] = field(default_factory=list)
    prose: str = ""  # what is outside the fences
    title: str = ""

    @cached_property
    def without_code(self) -> str:
        """Of a line of code, only its comment is kept."""
        code = {line.text.strip() for block in self.blocks for line in block.lines}
        lines = self.text.split("\n")
        kept = (line.partition("# ")[2] if line.strip() in code else line for line in lines)
        return "\n".join([self.title, *kept])


def file_name_in(text: str) -> str:
    """Return the file that `%%writefile` or `cat >` writes, or that a comment names."""
    found = re.match(
        rf"\s*(?:%%writefile +|cat .{{0,30}}> *|# *(?:file: *)?(?=\S+\s*$)){_FILE}", text
    )
    return found[1] if found else ""


def read_report(text: str, origin: str, title: str = "") -> Report:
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
    found, fenced, prose, lead = [], [], [], ""
    for token in _MARKDOWN.parse(Block(lines).code):
        language = token.info.strip().lower().partition(" ")[0]
        if token.type == "fence" and token.map:
            texts = token.content.rstrip("\n").split("\n")
            own = zip(lines[token.map[0] + 1 :], texts, strict=False)
            inside = [line._replace(text=each) for line, each in own]
            fenced.append((inside, language, lead))
            found += _blocks_of_fence(*fenced[-1])
            lead = ""
        elif token.type in ("inline", "code_block"):
            prose.append(token.content)
            lead = re.split(r"(?<=[.!?])\s+", token.content)[-1]
    blocks = _likely_repros(found) or _likely_repros(_blocks_in(lines, is_python=False))
    REPORT_BLOCKS.require(len(blocks), origin)
    code = {line.place for block in blocks for line in block.lines}
    fences = [_fence(*each, code) for each in fenced]
    heading = re.match(r"\s*# +(.*)", text)
    title = (title or (heading[1] if heading else "")).strip()
    return Report(blocks, text, fences=fences, prose="\n".join(prose), title=title)


def _file_name(lines: list[ReportLine], lead: str) -> str:
    labelled = re.search(rf"{_FILE}[`*]*:?[`*]*\s*$", lead[-200:])
    is_label = not re.search(r"(?i)\b(python3?|run\w*|output|prints?)\b", lead)
    written = file_name_in(lines[0].text[:200]) if lines else ""
    return written or (labelled[1] if labelled and is_label else "")


def _blocks_of_fence(lines: list[ReportLine], language: str, lead: str) -> list[Block]:
    name = _file_name(lines, lead)
    is_data = name and not name.endswith(".py") and language not in (*_SHELLS, *_PYTHON)
    if language in _OTHER_CODE or is_data:
        return []
    lines = [line for line in lines if not line.text.startswith("%%writefile")]
    blocks = _blocks_in(lines, is_python=language in _PYTHON)
    return [replace(block, lead=lead, name=name) for block in blocks]


def _fence(lines: list[ReportLine], language: str, lead: str, code: set[str]) -> Fence:
    """`code` has the places of the lines that were taken as code."""
    text, is_shell = Block(lines).code, language in _SHELLS
    rest = [line for line in lines if line.place not in code]
    name = "" if is_shell or len(rest) < len(lines) else _file_name(lines, lead)
    has_commands = "$ " not in text and re.search(r"(?m)^\S{0,99}(python|pip|torchrun) ", text)
    is_quoted = language in _PYTHON and len(rest) == len(lines) and not is_output(text)
    is_no_output = name or has_commands or is_quoted or language in _OTHER_CODE
    return Fence(text, lead, name, is_shell, "" if is_no_output else Block(rest).code)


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
    if _is_log_of_pytest(Block(lines).code):
        return []
    lines = _without_output_at_end(lines)
    code = Block(lines).code
    has_log = re.search(r'(?m)^[ \t]*(Traceback \(most|File ".*", line |\$ |[!%]\w|! \w)', code)
    if not _ERROR.search(code) and (_is_python(lines) or (is_python and not has_log)):
        return [Block(lines)]
    return list(map(Block, runs_of_code(lines)))


def _is_log_of_pytest(text: str) -> bool:
    """It quotes whole functions, but no import."""
    return bool(re.search(r"(?m)^E {2,}\w", text)) and not re.search(r"(?m)^(import|from) ", text)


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
    files: list[Block] = []
    fences: list[Fence] = []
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
                error = f"Traceback (most\n{output.get('ename')}: {output.get('evalue')}"
                said += [printed, from_json(error[:1000]) if "traceback" in output else ""]
            if cell["cell_type"] != "code":
                continue
            name = file_name_in(source[:200]) if source.lstrip().startswith("%%") else ""
            fences.append(Fence(source, name=name, is_shell=bool(_SHELL_CELL.match(source))))
            if name.endswith(".py"):
                files.append(Block(_cell_lines(source, number, []), name=name))
            elif not (name or fences[-1].is_shell):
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
    REPORT_BLOCKS.require(len(files), origin)
    return Report([*files, *([Block(lines)] if has_code else [])], "\n".join(said), fences=fences)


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
    if re.match(r"[!%]+[a-z]|! +[a-zA-Z]|pip install ", rest) and rest.count(")") <= rest.count(
        "("
    ):
        return ReportLine(line.place, f"{indent}pass") if indent else None
    return line
