"""A drafted script runs the functions and tests that its report only defines."""

import pytest

from tests.support.reports import run_draft
from torchbisect.engine.inputs.reports.draft import draft_repro

GRID = """\
size = 9
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("a, b", [(3, 4)])
def test_grid(size, a, b):
    print(size, a, b, globals_size())
def globals_size():
    return size
"""
CASE = """\
class Sums(unittest.TestCase):
    def setUp(self):
        self.total = 3
    def test_total(self):
        print(self.total)
"""


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("def inner():\n    print(1)\ndef outer():\n    inner()", "1\n"),
        ("start = abs(2)\ndef double(by=2):\n    return start * by", "4\n"),
        ("def spare():\n    print(0)\ndef main():\n    print(1)", "1\n"),
        ("async def wait():\n    print(1)", "1\n"),
        ("def test_a():\n    print(1)\ndef test_b():\n    print(2)", "1\n2\n"),
        ("class TestSum:\n    def test_a(self):\n        print(1)", "1\n"),
        (GRID, "1 3 4 9\n2 3 4 9\n"),
        (CASE, "3\n"),
        ("def spare():\n    print(0)\nx = partial(print)(1)", "1\n"),
        (f"{CASE}    @unittest.skip('later')\n    def test_more(self):\n        assert 0", "3\n"),
        ("def spare():\n    print(0)\ndef used():\n    print(1)\nx = used()", "1\n"),
        ("def test_a():\n    print(1)\ndef test_b():\n    print(2)\ntest_b()", "2\n"),
    ],
)
def test_each_entry_point_runs_once(code, printed, tmp_path):
    draft = draft_repro(code, "a.py")
    ran = run_draft(draft, tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout == printed
    assert draft.warnings == []
    assert draft_repro(draft.source, "a.py").changes == []


def test_a_failing_test_case_ends_the_script_with_its_own_exception(tmp_path):
    draft = draft_repro(CASE.replace("print(self.total)", "self.assertEqual(1, 2)"), "a.py")
    assert run_draft(draft, tmp_path).stderr.endswith("AssertionError: 1 != 2\n")


def test_a_test_with_fixtures_is_run_by_pytest(tmp_path):
    code = "@pytest.fixture\ndef two():\n    return 2\n"
    code += "def test_it(two, tmp_path):\n    assert two == 3"
    draft = draft_repro(code, "a.py")
    ran = run_draft(draft, tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert ran.returncode == 1
    assert "assert 2 == 3" in ran.stdout
    assert 'dependencies = ["pytest"]' in draft.source
