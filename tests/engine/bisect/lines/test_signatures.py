import pytest

from torchbisect.engine.bisect.lines.difference import BuildDifference
from torchbisect.engine.bisect.lines.idle import is_idle
from torchbisect.engine.bisect.lines.signatures import Signatures
from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.trials.side import BAD, GOOD


def difference(old, new):
    """Every line has run, except those that end in `# not`."""

    def trace(text):
        lines = enumerate(text.split("\n"), 1)
        return Trace("F 0 m.py\n" + "".join(f"L 0 {n}\n" for n, s in lines if "# not" not in s))

    files = tuple({"m.py": text.encode()} for text in (old, new))
    return BuildDifference(files, (trace(old), trace(new)), "")


@pytest.mark.parametrize(
    ("parameters", "arguments", "call_needs_header", "header_needs_call"),
    [
        ("a, b", "1, 2", True, True),
        ("a, b=0", "1, b=2", True, False),
        ("a, *, b", "1, b=2", True, True),
        ("a, b=0", "2", False, False),
        ("*rest", "1, 2", True, False),
    ],
)
def test_a_call_and_a_header_need_each_other_only_if_they_do_not_fit(
    parameters, arguments, call_needs_header, header_needs_call
):
    text = "class A:\n    def f(self, %s):\n        return 0\ndef g(x):\n    return x.f(%s)\n"
    found = difference(text % ("a", "1"), text % (parameters, arguments))
    (header, call), signatures = found.candidates, Signatures(found)
    assert (header in signatures.needed_by(call, BAD)) == call_needs_header
    assert (call in signatures.needed_by(header, GOOD)) == call_needs_header
    assert (call in signatures.needed_by(header, BAD)) == header_needs_call


@pytest.mark.parametrize(
    ("added", "idle"),
    [
        ("if x.rare:\n        return 1  # not", True),
        ("if x.usual:\n        x += 1", False),
        ("log.debug('x is %s', x)", True),
        ("x.clear()", False),
        ("unused = x.size", True),
        ("x = x.size", False),
    ],
)
def test_a_hunk_that_did_nothing_is_told_from_one_that_did(added, idle):
    found = difference("def f(x):\n    return x\n", f"def f(x):\n    {added}\n    return x\n")
    (hunk,) = found.candidates
    assert is_idle(found, hunk) == idle
