import tomllib
from pathlib import Path

import pytest

from tests.support.commands import outcomes
from tests.support.wheels import source_package
from torchbisect import matrix
from torchbisect.runners.common.errors import SetupError
from torchbisect.runners.projects.requirements import for_tests, without_package
from torchbisect.runners.projects.tools import is_package


@pytest.mark.parametrize(
    ("pyproject", "files", "expected"),
    [
        ('[tool.poetry.group.test.dependencies]\nmock = "^5.1"', {}, "mock<6.0,>=5.1"),
        ('[tool.poetry.dev-dependencies]\nmock = {version = "~5.1"}', {}, "mock<5.2,>=5.1"),
        ('[tool.pdm.dev-dependencies]\ntest = ["mock", "-e ."]\nlint = ["ruff"]', {}, "mock"),
        ('[tool.hatch.envs.hatch-test]\nextra-dependencies = ["mock"]', {}, "mock"),
        ('[tool.hatch.envs.default]\ndependencies = ["mock", "x @ {root:uri}"]', {}, "mock"),
        ('[dependency-groups]\ntest = [{include-group = "A_b"}]\na-b = ["mock"]', {}, "mock"),
        ("", {"requirements/test.txt": b"mock", "requirements/dev.txt": b"ruff"}, "mock"),
        ("", {"requirements-dev.txt": b"mock"}, "mock"),
    ],
)
def test_each_tool_s_dependencies_for_tests_are_found(pyproject, files, expected):
    assert for_tests(tomllib.loads(pyproject), files) == [expected]


@pytest.mark.parametrize(
    ("item", "said"),
    [({"include-group": "test"}, "includes itself"), ({"include-group": "x"}, "'x' not found")],
)
def test_a_broken_dependency_group_is_explained(item, said):
    with pytest.raises(SetupError, match=said):
        for_tests({"dependency-groups": {"test": [item]}}, {})


def test_a_poetry_project_that_is_no_package_gives_its_dependencies():
    text = '[tool.poetry]\npackage-mode = false\ndependencies = {python = "^3.9", numpy = "*"}'
    pyproject = tomllib.loads(text)
    assert not is_package(pyproject, {})
    assert without_package(pyproject, {}) == ["numpy"]
    assert is_package({}, {"setup.cfg": b"[options]\npackages = find:"})


def test_a_folder_with_a_src_layout_and_no_metadata_can_import_its_code(index):
    Path("src").mkdir()
    Path("src/mine.py").write_text("")
    assert outcomes(matrix(project=".", command=["python", "-c", "import mine"], torch="2.8")) == [
        "pass"
    ]


def test_a_pure_source_package_is_built_without_a_flag(index, script):
    backend = """\
import zipfile

def build_wheel(folder):
    with zipfile.ZipFile(f"{folder}/plain-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("plain.py", "")
        metadata = "Metadata-Version: 2.1\\nName: plain\\nVersion: 1.0"
        wheel.writestr("plain-1.0.dist-info/METADATA", metadata)
        wheel.writestr("plain-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("plain-1.0.dist-info/RECORD", "")
"""
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    index.add(source_package("plain", "1.0", {"backend.py": backend, "pyproject.toml": system}))
    repro = script("import plain", header='dependencies = ["plain"]')
    assert outcomes(matrix(repro, torch="2.8")) == ["pass"]
