"""Split files into hunks and build hybrids from them, without running anything."""

import ast
import inspect
import textwrap

import pytest

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.engine.bisect.lines.hybrid import Hybrids
from torchbisect.engine.trials.side import BAD, GOOD


def hunks(old, new):
    return diff(
        ("m.py", "m.py"), SourceFile(textwrap.dedent(old)), SourceFile(textwrap.dedent(new))
    )


def hybrid(host, some):
    (patch,) = Hybrids(host).patches(some)
    namespace = {}
    exec(patch.text, namespace)
    return namespace


def test_layout_comments_docstrings_and_annotations_make_no_hunk():
    old = "import a, b\ndef f(x):\n    if x:\n        return 'a'\n    else:\n        y = g(x, 1)\n"
    new = '''
        import b
        import a
        def f(x: int) -> str:
            """Says."""
            if x:  # why
                return "a"
            y: int = g(
                x,
                1,
            )
    '''
    assert hunks(old, new) == []


def test_a_statement_is_never_split_and_a_block_keeps_its_body():
    old = "def f(x):\n    y = g(\n        1,\n        2,\n        3,\n    )\n"
    old += "    if x:\n        return y\n"
    new = old.replace("1,", "0,").replace("3,", "4,").replace("if x", "if x > 1")
    assert [(h.span(BAD), h.function) for h in hunks(old, new)] == [
        (range(2, 7), "f"),
        (range(7, 8), "f"),
    ]


def test_a_branch_in_the_middle_of_a_chain_is_a_hunk_of_its_own():
    old = "def f(x):\n    if x == 1:\n        y = 'a'\n    else:\n        y = 'c'\n    return y\n"
    (branch,) = hunks(old, old.replace("    else", "    elif x:\n        y = 'b'\n    else"))
    assert branch.lines(BAD) == ["    elif x:", "        y = 'b'"]
    assert [hybrid(GOOD, [branch])["f"](x) for x in (1, 2, 0)] == ["a", "b", "c"]
    assert [hybrid(BAD, [branch])["f"](x) for x in (1, 2, 0)] == ["a", "c", "c"]


@pytest.mark.parametrize(
    "template",
    [
        "class A:\n\tdef f(self):\n\t\treturn f'''{1}\n %s'''\nresult = A().f()",
        "class A:\n    def f(self):\n        return f'''{1}\n %s'''\nresult = A().f()",
        "class A: x = 1; y = '1\\n %s'\nresult = A.y",
        "x = 1; result = '1\\n %s'; z = 2",
    ],
)
def test_tabs_semicolons_and_long_strings_survive(template):
    assert hybrid(GOOD, hunks(template % "old", template % "new"))["result"] == "1\n new"


@pytest.mark.parametrize("module", [ast, inspect, textwrap])
@pytest.mark.parametrize("host", [GOOD, BAD])
def test_all_hunks_together_turn_a_real_file_into_its_other_version(module, host):
    old = inspect.getsource(module)
    new = old.replace(" is None", " is not None").replace("return ", "return 0, ")
    new = new.replace("        raise ", "        print(); raise ")
    some = diff(("m.py", "m.py"), SourceFile(old), SourceFile(new))
    (patch,) = Hybrids(host).patches(some)
    assert len(some) > 10
    assert syntax.parse(patch.text)
    assert diff(("m.py", "m.py"), SourceFile(patch.text), SourceFile((new, old)[host])) == []
