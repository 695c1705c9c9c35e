"""One test of a project becomes a script for each of its cases."""

import textwrap

import pytest

from torchbisect import BadInputError
from torchbisect.engine.inputs.scripts.from_project import as_scripts
from torchbisect.runners.projects.reading import project_from_files
from torchbisect.runners.repro.repro import Project

CONFTEST = """
import pytest

@pytest.fixture(params=[10, 20])
def base(request):
    yield request.param

@pytest.fixture
def double(base):
    return 2 * base
"""


def seen_by_each_script(test, source):
    files = {"conftest.py": CONFTEST, "test_a.py": f"seen = []\n{textwrap.dedent(source)}"}
    contents = {name: text.encode() for name, text in files.items()}
    project = project_from_files("lib", contents, ["pytest"], Project())
    seen = []
    for script in as_scripts(project.for_test(f"test_a.py::{test}")):
        exec(script.source, names := {})
        seen += names["seen"]
    return seen


def test_the_named_case_comes_first():
    source = """
        @pytest.mark.parametrize("a, b", [(1, 2), pytest.param(3, 4, id="x")])
        @pytest.mark.parametrize(["c"], [(5,)])
        def test_it(a, b, c):
            seen.append((a, b, c))
    """
    assert seen_by_each_script("test_it[5-3-4]", source) == [(3, 4, 5), (1, 2, 5)]


def test_fixtures_get_their_own_fixtures_and_parameters():
    source = "def test_it(double, monkeypatch):\n    seen.append(double)"
    assert seen_by_each_script("test_it", source) == [20, 40]


@pytest.mark.parametrize(
    ("base", "setup"), [("unittest.TestCase", "setUp(self)"), ("", "setup_method(self, method)")]
)
def test_a_method_runs_after_its_setup(base, setup):
    source = f"""
        import unittest
        class TestIt({base}):
            def {setup}:
                self.total = 3
            def test_it(self):
                seen.append(self.total)
    """
    assert seen_by_each_script("TestIt::test_it", source) == [3]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def test_it(httpserver): pass", "needs the fixture httpserver"),
        ("def test_other(): pass", "defines no test test_it"),
        ("async def test_it(): pass", "needs a plugin"),
    ],
)
def test_a_test_that_no_script_can_call_is_refused(source, said):
    with pytest.raises(BadInputError, match=said):
        seen_by_each_script("test_it", source)
