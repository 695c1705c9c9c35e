"""The one place that decides whether two failures are the same bug.

When in doubt it says no. A wrong no only widens a bisection's answer, but a wrong yes falsifies it.
"""

import re

from torchbisect.runners.failures import places
from torchbisect.runners.failures.failure import Failure, Raised
from torchbisect.runners.failures.noise import denoise
from torchbisect.runners.failures.signature import first_sentence, gist, root_cause
from torchbisect.runners.failures.wording import (
    differ_only_in_numbers,
    is_distinctive,
    same_meaning,
)

# Exceptions that torch has raised, in different releases, for one and the same limitation.
_FAMILIES = [{"DataDependentOutputException", "GuardOnDataDependentSymNode"}]
_TEST_HELPERS = re.compile(r"^(\w+/testing/|unittest/|_pytest/|contextlib)")


def same_bug(a: Failure, b: Failure) -> bool:
    if a.kind != b.kind:
        return False
    if a.kind in ("timeout", "memory"):
        return True
    if a.kind == "limit":
        return a.last_words == b.last_words
    if a.kind == "exception":
        return _same_place(a, b) and _same_exception(root_cause(a), root_cause(b))
    if places.on_different_lines(a.statement, b.statement):
        return False
    if a.kind == "signal":
        return a.signal == b.signal
    return a.status == b.status and same_meaning(denoise(a.last_words), denoise(b.last_words))


def same_cause(a: Failure, b: Failure) -> bool:
    """Whether two tests of a suite fail from one cause. It groups them, and decides no search."""
    if not (a.chain and b.chain):
        return a.kind == b.kind and (a.signal, a.stack[-1:]) == (b.signal, b.stack[-1:])
    ours, theirs = ((root_cause(each), each.chain[-1]) for each in (a, b))
    return any(_is_raised_alike(one, other) for one in ours for other in theirs)


def _is_raised_alike(a: Raised, b: Raised) -> bool:
    """An assertion belongs to the line that makes it, even if a library's helper raises it."""
    if a.name != b.name:
        return False
    is_check = a.name in ("AssertionError", "Failed")
    here, there = (
        [f for f in each.frames if not (is_check and _TEST_HELPERS.search(f.file))][-1:]
        for each in (a, b)
    )
    own = [frame for frame in here + there if frame.in_repro]
    if is_check and own:
        return here == there
    first, second = (first_sentence(_text(each)) for each in (a, b))
    same_function = [(f.file, f.function) for f in here] == [(f.file, f.function) for f in there]
    # A native function raises at the line that calls it, which is another in each test.
    is_native = len(own) == 2 and first == second
    return is_native or (same_function and differ_only_in_numbers(first, second))


def _same_place(a: Failure, b: Failure) -> bool:
    """Return whether the places in the repro allow two exceptions to be one bug.

    Different lines normally mean different bugs. Errors of the compiler are the exception, since
    the line that it blames depends on where it splits the graph, which varies between releases.
    """
    root_a, root_b = root_cause(a), root_cause(b)
    same_line = not places.on_different_lines(a.statement, b.statement)
    if not (places.is_compiler_error(a) and places.is_compiler_error(b)):
        are_assertions = root_a.name == root_b.name == "AssertionError"
        return same_line and not (are_assertions and places.reached_by_different_calls(a, b))
    if places.blame_different_assertions(a, b):
        return False
    if same_line:
        return True
    same_function = places.raised_by_same_library_function(root_a, root_b)
    if places.same_compiled_call(a, b):
        return same_function or _text(root_a) == _text(root_b)
    # From two calls, only one and the same crash is one bug. The compiler's own exception types
    # do not show that: it raises them from a few shared functions, for many reasons.
    return (
        same_function
        and not places.is_compiler_exception(root_a)
        and differ_only_in_numbers(_text(root_a), _text(root_b))
    )


def _same_exception(a: Raised, b: Raised) -> bool:
    first, second = _text(a), _text(b)
    if a.name != b.name:
        only_type_changed = first == second and is_distinctive(first)
        return only_type_changed or any({a.name, b.name} <= family for family in _FAMILIES)
    if places.raised_by_same_library_function(a, b) and differ_only_in_numbers(first, second):
        return True
    in_repro = all(raised.frames and raised.frames[-1].in_repro for raised in (a, b))
    return same_meaning(first, second, numbers_are_data=in_repro and a.name == "AssertionError")


def _text(raised: Raised) -> str:
    return " ".join(gist(raised))
