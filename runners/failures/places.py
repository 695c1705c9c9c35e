"""Compare where two failures happened, in the repro and in the libraries."""

import itertools
import re

from torchbisect.runners.failures.failure import Failure, Frame, Raised
from torchbisect.runners.failures.signature import COMPILER_EXCEPTIONS, root_cause

_COMPILER_FOLDERS = ("torch/_dynamo/", "torch/_inductor/", "torch/_functorch/")
_ASSERTION = re.compile(r"assert|\b_check")
_USER_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)\n(.*)')


def on_different_lines(a: Frame | None, b: Frame | None) -> bool:
    """Frames in different files do not count, since they may belong to different repros."""
    return bool(a and b and a.file == b.file and a.line != b.line)


def raised_by_same_library_function(a: Raised, b: Raised) -> bool:
    if not (a.frames and b.frames):
        return False
    here, there = a.frames[-1], b.frames[-1]
    return not here.in_repro and (here.file, here.function) == (there.file, there.function)


def is_compiler_exception(raised: Raised) -> bool:
    return raised.type.startswith(COMPILER_EXCEPTIONS)


def is_compiler_error(failure: Failure) -> bool:
    """Return whether the compiler itself failed, as opposed to the code that it ran."""
    root = root_cause(failure)
    raised_inside = bool(root.frames) and _in_compiler(root.frames[-1])
    # A plain AssertionError may come from one of the compiler's helpers for tests.
    return is_compiler_exception(failure.chain[0]) or (
        raised_inside and root.name != "AssertionError"
    )


def same_compiled_call(a: Failure, b: Failure) -> bool:
    """Return whether both entered the compiler through the same lines of the repro."""
    return bool(_calls(a)) and _lines(_calls(a)) == _lines(_calls(b))


def reached_by_different_calls(a: Failure, b: Failure) -> bool:
    """Return whether both start in one function of the repro, and then take different lines."""
    first, second = _calls(a), _calls(b)
    if not (first and second):
        return False
    same_start = (first[0].file, first[0].function) == (second[0].file, second[0].function)
    return same_start and _lines(first) != _lines(second)


def blame_different_assertions(a: Failure, b: Failure) -> bool:
    """Return whether the compiler blames two lines, and at least one of them is an assertion."""
    here, there = _blamed(a), _blamed(b)
    if not (here and there and on_different_lines(here, there)):
        return False
    return any(_ASSERTION.search(frame.code) for frame in (here, there))


def _blamed(failure: Failure) -> Frame | None:
    """Return the repro's line inside the compiled function, from the message or the traceback."""
    own = [frame for frame in failure.frames if frame.in_repro]
    user_code = failure.chain[0].message.partition("from user code:")[2]
    for path, line, function, code in reversed(_USER_FRAME.findall(user_code)):
        for frame in own:
            if path.endswith(f"/{frame.file}"):
                return Frame(frame.file, int(line), function, code.strip(), in_repro=True)
    return own[-1] if len(own) > len(_calls(failure)) else None


def _calls(failure: Failure) -> list[Frame]:
    """Return the repro's frames, up to the point where the compiler takes over."""
    before = itertools.takewhile(lambda frame: not _in_compiler(frame), failure.frames)
    return [frame for frame in before if frame.in_repro]


def _lines(frames: list[Frame]) -> set[tuple[str, int]]:
    """A set, because recursion and re-raising repeat frames."""
    return {(frame.file, frame.line) for frame in frames}


def _in_compiler(frame: Frame) -> bool:
    return frame.file.startswith(_COMPILER_FOLDERS)
