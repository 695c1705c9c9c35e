"""Does a run show what the report's author saw?"""

import re

from torchbisect.engine.bisect.answer import FoundChange
from torchbisect.engine.inputs.reports.messages import Message, logged_in, raised_in
from torchbisect.engine.inputs.reports.symptom import Symptom
from torchbisect.engine.triage.verdict import Seen
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.noise import denoise
from torchbisect.runners.failures.same_bug import is_scripts_own_assertion, same_bug
from torchbisect.runners.failures.signature import first_sentence, root_cause
from torchbisect.runners.failures.wording import is_distinctive, same_meaning
from torchbisect.runners.results.result import Outcome, Result

_OTHER_HARDWARE = re.compile(
    r"(?i)not (linked with support for|compiled with) (mps|xpu|hpu|mtia|xla)"
    r"|from the '(mps|xpu|hpu|xla)' backend|device string: (npu|tpu)"
)
_OF_A_GPU = re.compile(r"(?i)\b(cuda|cudnn|cublas|triton|nccl|hip|gpu)")
_SKIPPED_FOR_HARDWARE = re.compile(r"needs (a|\d+) GPU|needs the device|cannot use this GPU")
NO_LAUNCHER = re.compile(
    r"environment variable (RANK|WORLD_SIZE|MASTER_\w+) expected|^'(LOCAL_RANK|RANK|WORLD_SIZE)'$"
)
_SET_UP_ERRORS = ("FileNotFoundError", "OSError", "URLError", "ConnectionError", "SyntaxError")
_OFFLINE = ("LocalEntryNotFoundError", "OfflineModeIsEnabled", "gaierror")


class Matcher:
    """Releases reword a message, so a failure counts too if it is the bug of one that matched."""

    def __init__(self, symptom: Symptom) -> None:
        self.symptom = symptom
        self.has_matched = False  # whether any run was like the report itself
        self.may_be_the_cpus_error = False  # the script was written for another device
        self._failures: list[Failure] = []

    def seen(self, result: Result) -> Seen:
        failure = result.failure
        if not result.outcome.is_evidence:
            is_hardware = _SKIPPED_FOR_HARDWARE.search(result.reason or "")
            return "needs_hardware" if is_hardware else "untested"
        self.has_matched |= (is_like_report := self._shows(result))
        if is_like_report or (failure and any(same_bug(failure, f) for f in self._failures)):
            self.count_as_symptom(result)
            return "yes"
        if failure and any(_OTHER_HARDWARE.search(each.message) for each in failure.chain):
            return "needs_hardware"
        return "other_failure" if failure else "no"

    def count_as_symptom(self, result: Result) -> None:
        if result.failure and result.failure not in self._failures:
            self._failures.append(result.failure)

    def forget(self) -> None:
        self._failures.clear()

    def may_be_meant(self, failure: Failure) -> bool:
        """Whether a report that shows no error may be about this one."""
        if self.symptom.kind in ("wrong", "output") or self.may_be_the_cpus_error:
            return bool(failure.chain) and is_scripts_own_assertion(root_cause(failure))
        if self.symptom.kind == "compile":
            return failure.kind == "limit" or "ecompil" in "".join(e.type for e in failure.chain)
        return self.symptom.kind is None and not is_of_the_set_up(failure)

    def is_kept_by(self, log: str, change: FoundChange) -> bool:
        """Whether a smaller script with this log is still about the symptom.

        Where the two builds differ in other lines too, it may have kept only those.
        """
        if self.symptom.kind not in ("output", "warning") or not change.difference:
            return True
        sign = "+" if change.bug_is_new else "-"
        differing = [each[1:] for each in change.difference.split("\n") if each.startswith(sign)]
        own = [line for line in differing if self._has_line(line)]
        if own == differing:
            return True
        return any(
            self._has_line(line) for line in log.split("\n") if not own or self._is_among(line, own)
        )

    def _has_line(self, line: str) -> bool:
        return self._is_among(line, self.symptom.text.split("\n"))

    def _is_among(self, line: str, lines: list[str]) -> bool:
        if self.symptom.kind == "output":
            return _comparable(line) in map(_comparable, lines)
        known = raised_in("\n".join(lines))
        return any(_same_message(a, b) for a in known for b in raised_in(line))

    def has_its_type(self, failure: Failure) -> bool:
        reported = raised_in(self.symptom.text) if self.symptom.kind == "error" else []
        return any(each.name == raised.name for each in reported for raised in failure.chain)

    @property
    def needs_a_gpu(self) -> bool:
        return self.symptom.kind == "error" and bool(_OF_A_GPU.search(self.symptom.text))

    def _shows(self, result: Result) -> bool:
        symptom, failure = self.symptom, result.failure
        match symptom.kind:
            case "error" | "warning":
                raised = _raised_by(result)
                return any(_same_message(a, b) for a in symptom.messages for b in raised)
            case "crash":
                return failure is not None and failure.kind == "signal"
            case "hang":
                return result.outcome is Outcome.TIMEOUT
            case "log":
                logged = (_start_of(str(each)) for each in logged_in(result.log))
                return _start_of(symptom.text) in logged
            case "output":
                printed = map(_comparable, result.log.split("\n"))
                return all(_comparable(line) in printed for line in symptom.text.split("\n"))
        return False


def is_of_the_set_up(failure: Failure) -> bool:
    """Whether the repro lacks a name, a package, a file, a launcher, an argument or a network."""
    if not failure.chain:
        return "the following arguments are required" in failure.last_words
    root = root_cause(failure)
    is_own = bool(root.frames) and root.frames[-1].in_repro
    return bool(
        (root.name == "NameError" and is_own)
        or (root.name == "IndexError" and is_own and "argv" in root.frames[-1].code)
        or (root.name in _SET_UP_ERRORS or any(each.name in _OFFLINE for each in failure.chain))
        or missing_module(failure)
        or NO_LAUNCHER.search(root.message)
    )


def missing_module(failure: Failure) -> str | None:
    for raised in failure.chain:
        absent = re.match(r"No module named '(\w+)'", raised.message)
        if absent and raised.name == "ModuleNotFoundError":
            return absent[1]
    return None


def _raised_by(result: Result) -> list[Message]:
    """A script may print the error that it has caught."""
    chain = result.failure.chain if result.failure else ()
    found = [Message(each.name, each.message.strip().partition("\n")[0]) for each in chain]
    texts = [result.log, *(f"{each.name}: {each.message}" for each in chain)]
    return found + [message for text in texts for message in raised_in(text)]


def _same_message(reported: Message, raised: Message) -> bool:
    """People cut a message short, and go on with their sentence after it."""
    theirs, ours = (_plain(each.text) for each in (reported, raised))
    if not (theirs and ours):
        return theirs == ours and reported.name == raised.name
    is_cut = ours.startswith(theirs.rstrip(". ")) or (
        theirs.startswith(ours) and is_distinctive(ours)
    )
    if reported.name != raised.name:
        return is_cut and is_distinctive(theirs)
    opens_alike = first_sentence(theirs) == first_sentence(ours) and theirs.endswith("...")
    return is_cut or opens_alike or same_meaning(theirs, ours, numbers_are_data=True)


def _plain(text: str) -> str:
    text = re.sub(r" ?\((Triggered internally at )?/[^)]*\)?", "", text)
    return " ".join(re.sub(r"\bcuda(:\d)?\b", "cpu", denoise(text)).split())


def _start_of(line: str) -> str:
    """The rest of a line of the log has paths and numbers."""
    return re.split(r"[\d/]", line, maxsplit=1)[0].strip()


def _comparable(line: str) -> str:
    line = re.sub(r"^\[rank\d+]: ?|, device='cuda:\d'|(?<=\b[su])\d+\b|0x[0-9a-f]{6,}", "", line)
    return "".join(re.sub(r"\bcuda(:\d)?\b", "cpu", line).split())
