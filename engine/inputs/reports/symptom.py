"""What a report's author saw: an error, a warning, a log line, an output, or a title's word."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from torchbisect.engine.inputs.reports.blocks import Fence, Report
from torchbisect.engine.inputs.reports.claims import marked, versions_in
from torchbisect.engine.inputs.reports.good_and_bad import Ends
from torchbisect.engine.inputs.reports.messages import Message, logged_in, raised_in
from torchbisect.runners.builds.versions import stands_for
from torchbisect.runners.failures.noise import printable

Kind = Literal[
    "error", "crash", "hang", "warning", "log", "output", "wrong", "time", "memory", "compile"
]
_SIGNALS = {
    "SIGSEGV": r"seg(mentation )?fault|sigsegv",
    "SIGFPE": r"floating point exception|sigfpe",
    "SIGABRT": r"aborted \(core dumped\)|sigabrt|terminate called|double free|corrupted size",
}
_TIME = r"slow(s|er|down|ly)?|(performance|perf|speed) (regression|drop)|times (as long|longer)"
_IN_WORDS: dict[Kind, str] = {
    "hang": r"hangs?|hanging|deadlocks?|never (ends|finishes|returns)",
    "memory": r"leak\w*|(more|higher) (\w+ )?memory|memory (use|usage|grows?)|\d+ ?[MG]iB",
    "compile": r"recompil\w+|graph breaks?",
    "wrong": r"wrong\w*|incorrect\w*|mismatch\w*|inconsistent|differ\w*|diverg\w+|nans?",
    "time": _TIME,
}
# Where a missing error is the bug, the one that the report shows is the right behaviour.
_ERROR_IS_MISSING = re.compile(
    r"(?i)\b(should|must) (raise|throw)\W*($|an? \w*(error|exception)\W*$)"
    r"|\bsilently (pass|accept|succe)|not runnable|eager( mode)? (rejects|refuses)"
    r"|(n't|\bnot|fails to|no longer) (raise|throw)s? (an? |the )?\w*(error|exception)",
    re.MULTILINE,
)
_EXPECTED = re.compile(r"(?i)\b(expect\w*|should|desired|correct(ly)?|work ?around|fixed)\b")
_ACTUAL = re.compile(r"(?i)\b(actual\w*|instead|but|observed|got)\b")
_DUMP = re.compile(
    r"(?im)^\W*(collecting environment|(py)?torch( version)?\W+\d|is cuda available|\[pip3?]"
    r"|python( version)?\W+\d|[\w-]+==\d)"
)
_TRACEBACK = re.compile(r'Traceback \(most|File ".*", line \d|\.py:\d+: in ')
# Another machine prints these otherwise.
_OF_THE_MACHINE = re.compile(
    r"\d\.\d+\.\d|\d ?([mnuµ]?s|sec\w*|[KMG]i?B|it/s)\b|(^|\s)/\w+/|\.\.\.|Warning|warnings\.warn"
    r"|^[VIWE]\d{4} |^(\$|>>>|#)|^(?i:outputs?|results?|prints):$"
)
_HAS_A_VALUE = re.compile(r"(?i)\d|\b(true|false|nan|inf|none)\b|error|[(\[<]")
_MOST_LINES, _LONGEST_LINE = 60, 500


class Symptom(BaseModel, frozen=True):
    kind: Kind | None = Field(default=None, description="Null if the report shows none.")
    text: str = Field(default="", description="As the report shows it.")
    others: list[str] = Field(default=[], description="More errors or warnings that count as it.")

    @property
    def messages(self) -> list[Message]:
        """The errors or the warnings that count as it."""
        is_raised = self.kind in ("error", "warning")
        return raised_in("\n".join([self.text, *self.others])) if is_raised else []

    @property
    def is_shown(self) -> bool:
        """Whether one run tells if a release has it. The other kinds need two to compare."""
        return self.kind in ("error", "crash", "hang", "warning", "log", "output")


def read_symptom(report: Report, ends: Ends) -> Symptom:
    said, code = printable(report.without_code), "".join(each.code for each in report.blocks)
    output = _pasted_output(report, ends, code)
    for fence in filter(_is_expected, report.fences):
        said = said.replace(fence.text, "")
    raised = raised_in(said)[::-1]
    errors = [str(each) for each in raised if not each.is_warning]
    # A script that catches an error may print it beside the result that is the bug.
    is_printed = "except" in code and len(output) > 1 and raised_in("\n".join(output))
    opening = report.title or report.prose
    if errors and not is_printed and _ERROR_IS_MISSING.search(opening):
        return Symptom(kind="wrong", text=printable(report.title[:_LONGEST_LINE]))
    if errors and not is_printed:
        return Symptom(kind="error", text=errors[0], others=errors[1:])
    for signal, words in _SIGNALS.items():
        if re.search(f"(?i){words}", said):
            return Symptom(kind="crash", text=signal)
    warnings = [str(each) for each in raised if each.is_warning]
    if warnings and (re.search(r"(?i)warn|deprecat", opening) or not (output or report.title)):
        return Symptom(kind="warning", text=warnings[0], others=warnings[1:])
    logged = logged_in(said)
    if logged and re.search(r"(?i)recompil|graph break|warn|\blog", opening):
        return Symptom(kind="log", text=str(logged[0]))
    in_title = _in_words(report.title, *_IN_WORDS)
    if output and in_title.kind in (None, "wrong"):
        return Symptom(kind="output", text="\n".join(output))
    return in_title if in_title.kind else _in_words(report.prose, "time", "memory")


def _in_words(text: str, *kinds: Kind) -> Symptom:
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
        for kind in kinds:
            if re.search(rf"(?i)\b({_IN_WORDS[kind]})\b", sentence[:_LONGEST_LINE]):
                return Symptom(kind=kind, text=printable(sentence[:_LONGEST_LINE]).strip())
    return Symptom()


def _is_expected(fence: Fence) -> bool:
    return bool(_EXPECTED.search(fence.lead)) and not _ACTUAL.search(fence.lead)


def _pasted_output(report: Report, ends: Ends, code: str) -> list[str]:
    """Return the lines of the bad output that another run would print too, and the good one not."""
    is_random = bool(re.search(r"rand|nn\.[A-Z]", code)) and "seed" not in code
    fences = [each for each in report.fences if _lines_of(each, is_random=is_random)]
    right = [each for each in fences if _is_expected(each)] or _of_a_good_release(fences, ends)
    if not (wrong := next((each for each in fences if each not in right), None)):
        return []
    known = {line for each in right for line in _lines_of(each, is_random=is_random)}
    lines = [line for line in _lines_of(wrong, is_random=is_random) if line not in known]
    return lines[:_MOST_LINES] if any(map(_HAS_A_VALUE.search, lines)) else []


def _lines_of(fence: Fence, *, is_random: bool) -> list[str]:
    if _DUMP.search(fence.output) or _TRACEBACK.search(fence.output):
        return []
    lines = (" ".join(line.split()) for line in printable(fence.output).split("\n"))
    short = (line for line in lines if 0 < len(line) <= _LONGEST_LINE)
    steady = (line for line in short if not (is_random and re.search(r"\d\.\d{3}", line)))
    return [line for line in steady if not _OF_THE_MACHINE.search(line)]


def _of_a_good_release(fences: list[Fence], ends: Ends) -> list[Fence]:
    labels = {each: versions_in(marked(each.lead, ())) for each in fences}
    versions = {each: named[0] for each, named in labels.items() if len(named) == 1}
    good = ends.good or ""
    return [each for each, v in versions.items() if stands_for(v, good) or stands_for(good, v)]
