"""A parametrized test in a report gets the values that pytest would give it."""

import pytest

from tests.support.reports import run_draft
from torchbisect.engine.inputs.reports.draft import draft_repro

MARK = "@pytest.mark.parametrize"
SHOW_A = "def test_it(a):\n    print('got', a)"
NAMES = [f"a{number}" for number in range(25)]
LOOPS = {
    "two arguments get one variable": (
        f"a = 5\n{MARK}('a', [1])\n{MARK}('a_', [2])\ndef test_it(a, a_):\n    print('got', a, a_)",
        "got 1 2",
    ),
    "a list of one name": (f"{MARK}(['a'], [(1,)])\n{SHOW_A}", "got 1"),
    "the second choice is taken too": (
        f"a = a_ = 5\n{MARK}('a', [1])\ndef test_it(a):\n    print('got', a, a_)",
        "got 1 5",
    ),
    "an argument is named like an import": (
        (
            f"import math\ndef two():\n    return math.ceil(1.5)\n{MARK}('math', [1], ids=str)\n"
            "def test_it(math):\n    print('got', math, two())"
        ),
        "got 1 2",
    ),
}
PYTEST = {
    "too many to nest": "".join(f"{MARK}({name!r}, [1])\n" for name in NAMES)
    + f"def test_it({', '.join(NAMES)}):\n    print('got', a24)",
    "unpacked arguments": f"rest = [[1]]\n{MARK}('a', *rest)\n{SHOW_A}",
    "names in a variable": f"names = 'a'\n{MARK}(names, [1])\n{SHOW_A}",
    "values by keyword": f"{MARK}('a', argvalues=[1])\n{SHOW_A}",
    "a marked value": f"{MARK}('a', [pytest.param(1, id='one')])\n{SHOW_A}",
    "values of the class": f"class TestIt:\n    sizes = [1]\n    {MARK}('a', sizes)\n"
    "    def test_it(self, a):\n        print('got', a)",
}


@pytest.mark.parametrize("case", PYTEST)
def test_cases_that_loops_cannot_give_are_left_to_pytest(case):
    draft = draft_repro(PYTEST[case], "a.py")
    assert "pytest.main" in draft.source
    assert draft.warnings == []


@pytest.mark.parametrize("case", [*LOOPS, "a marked value"])
def test_the_test_gets_its_values(case, tmp_path):
    code, printed = LOOPS.get(case) or (PYTEST[case], "got 1")
    draft = draft_repro(code, "a.py")
    ran = run_draft(draft, tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines()[0] == printed
    assert draft.warnings == []
    assert ("pytest.main" in draft.source) == (case in PYTEST)


def test_a_decorator_that_neither_loops_nor_pytest_can_follow_gets_a_warning():
    draft = draft_repro(f"from helpers import parametrize\n@parametrize(*[])\n{SHOW_A}", "a.py")
    assert [each for each in draft.warnings if each.startswith("It never calls test_it")]
