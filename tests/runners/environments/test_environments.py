import sys
from pathlib import Path

import pytest

from tests.support.commands import cli, only, outcomes
from tests.support.wheels import extension_source, source_package, torch_wheel, wheel
from torchbisect import BadInputError, matrix

NEEDS_LIB = 'dependencies = ["lib"]'
OTHER_PYTHON = "cp37-cp37m-linux_x86_64"


def versions_of(package, grid):
    return [cell.result.conditions.environment.packages[package] for cell in grid.cells]


def test_a_dependency_follows_the_build(index, script):
    index.add(wheel("lib", "1.0", requires=["torch==2.7.1"]))
    index.add(wheel("lib", "2.0", requires=["torch==2.8.0"]))
    grid = matrix(script("import lib, torch", header=NEEDS_LIB), torch="2.7,2.8")
    assert outcomes(grid) == ["pass", "pass"]
    assert versions_of("lib", grid) == ["1.0", "2.0"]


def test_a_dependency_that_wants_another_torch_is_a_skip_that_names_the_conflict(index, script):
    index.add(wheel("lib", "1.0", requires=["torch==2.7.1"]))
    result = only(matrix(script(header=NEEDS_LIB), torch="2.8"))
    assert result.outcome == "skip"
    assert "do not fit torch 2.8.0" in result.reason
    assert "lib depend on torch==2.7.1" in result.reason
    assert index.downloads("torch") == 0


def test_the_build_takes_the_place_of_the_headers_torch(index, script):
    path = script(
        "import torch; assert torch.release == (2, 8, 0)", header='dependencies = ["torch==2.7.1"]'
    )
    assert only(matrix(path, torch="2.8")).outcome == "pass"


def test_repros_with_other_dependencies_share_one_install_of_the_build(index, script, tmp_path):
    index.add(wheel("lib", "1.0", requires=["torch"]))
    index.add(wheel("other", "1.0", requires=["torch"]))
    paths = [
        script(f"import {n}, torch", f"uses_{n}", f'dependencies = ["{n}"]')
        for n in ("lib", "other")
    ]
    assert outcomes(matrix([*paths, script()], torch="2.8")) == ["pass"] * 3
    (installed,) = tmp_path.glob("cache/environments/*/lib/*/site-packages/torch")
    assert list(installed.glob("__pycache__/__init__.*.pyc"))
    assert index.downloads("torch") == 1


def test_numpy_is_held_below_2_before_torch_2_3(index, script):
    index.add(torch_wheel("2.2.2"))
    index.add(wheel("numpy", "1.26.4"))
    index.add(wheel("numpy", "2.1.0"))
    assert versions_of("numpy", matrix(script("import numpy"), torch="2.2,2.8")) == [
        "1.26.4",
        "2.1.0",
    ]


def test_a_repro_can_have_another_numpy_than_the_shared_one(index, script):
    index.add(wheel("numpy", "1.26.4"))
    index.add(wheel("numpy", "2.1.0"))
    body = "import numpy; assert numpy.__version__ == '1.26.4'"
    assert (
        only(matrix(script(body, header='dependencies = ["numpy<2"]'), torch="2.8")).outcome
        == "pass"
    )


def test_a_resolution_is_kept_until_refresh(index, script):
    index.add(wheel("lib", "1.0"))
    path = script(header=NEEDS_LIB)
    matrix(path, torch="2.8")
    index.add(wheel("lib", "2.0"))
    assert versions_of("lib", matrix(path, torch="2.8", fresh=True)) == ["1.0"]
    refreshed = matrix(path, torch="2.8", refresh=True)
    assert versions_of("lib", refreshed) == ["2.0"]
    assert not refreshed.cells[0].cached


def test_a_build_with_no_wheel_for_the_python_is_a_skip_that_names_the_flag(index, script):
    index.add(torch_wheel("2.5.0", tag=OTHER_PYTHON))
    old, new = matrix(script(), torch="2.5,2.8").cells
    assert old.result.outcome == "skip"
    assert new.result.outcome == "pass"
    assert "--python" in old.result.reason


@pytest.mark.parametrize("why", ["tag", "tag and source", "requires-python"])
def test_a_dependency_with_no_wheel_for_the_python_is_a_skip_that_names_the_flag(
    index, script, why
):
    if why == "requires-python":
        index.add(wheel("lib", "1.0", requires_python="<3.8"), requires_python="<3.8")
    else:
        index.add(wheel("lib", "1.0", tag=OTHER_PYTHON))
    if why == "tag and source":
        index.add(source_package("lib", "1.0", {"setup.py": "raise SystemExit(1)"}))
    result = only(matrix(script(header=NEEDS_LIB), torch="2.8"))
    assert result.outcome == "skip"
    assert "--python" in result.reason


def test_a_python_that_cannot_be_had_is_bad_input(index, script):
    with pytest.raises(BadInputError, match=r"Python 3\.77 is not on PATH"):
        matrix(script(), torch="2.8", python="3.77")


def test_the_python_with_wheels_for_all_builds_is_chosen(empty_index, script, other_python):
    own = f"cp3{sys.version_info.minor}-none-any"
    other = f"cp{other_python.replace('.', '')}-none-any"
    for version, tag in [("2.7.1", other), ("2.8.0", other), ("2.8.0", own)]:
        empty_index.add(torch_wheel(version, tag=tag))
    grid = matrix(script("import sys; print('%d.%d' % sys.version_info[:2])"), torch="2.7,2.8")
    assert [cell.result.log.strip() for cell in grid.cells] == [other_python] * 2


@pytest.mark.parametrize(
    ("requirement", "message"), [("absent", "no package named absent"), ("lib==9", "no lib==9")]
)
def test_a_dependency_that_the_index_lacks_is_an_error(index, script, requirement, message):
    index.add(wheel("lib", "1.0"))
    grid = matrix(script(header=f'dependencies = ["{requirement}"]'), torch="2.8")
    assert only(grid).outcome == "error"
    assert grid.exit_status == 3
    assert message in only(grid).reason


def test_a_build_that_does_not_load_is_an_error_and_no_failure(index, script):
    index.add(torch_wheel("2.5.0", files={"torch/__init__.py": "raise ImportError('no libfoo')"}))
    result = only(matrix(script(), torch="2.5"))
    assert result.outcome == "error"
    assert "does not load here: ImportError: no libfoo" in result.reason


def test_a_dependency_that_brings_its_own_torch_is_an_error(index, script):
    index.add(wheel("lib", "1.0", {"torch/__init__.py": "__version__ = '1.0'"}))
    result = only(matrix(script(header=NEEDS_LIB), torch="2.8"))
    assert result.outcome == "error"
    assert "imported torch 1.0" in result.reason


def test_a_wheel_that_differs_from_its_hash_is_not_installed(index, script):
    path = index.add(wheel("lib", "1.0"))
    index.pages[path] = wheel("lib", "1.0", {"lib.py": "tampered = True"})[1]
    result = only(matrix(script(header=NEEDS_LIB), torch="2.8"))
    assert result.outcome == "error"
    assert "hash" in result.reason.lower()


CHECKS_EXTENSION = "import ext, torch; assert ext.built_for == torch.__version__"


def test_an_extension_is_a_skip_until_build_compiles_it_once_for_each_build(index, script):
    source = index.add(extension_source("ext", "1.0"))
    path = script(CHECKS_EXTENSION, header='dependencies = ["ext==1.0"]')
    skipped = only(matrix(path, torch="2.8"))
    assert skipped.outcome == "skip"
    assert "--build" in skipped.reason
    for _ in range(2):
        assert outcomes(matrix(path, torch="2.7,2.8", build=True, fresh=True)) == ["pass", "pass"]
    assert index.requests.count(("GET", source)) == 3, "once to see that it is native"
    assert index.downloads("torch") == 2


def test_an_extension_that_does_not_compile_is_an_error_that_points_to_its_log(index, script):
    index.add(extension_source("ext", "1.0", broken=True))
    result = only(matrix(script(header='dependencies = ["ext"]'), torch="2.8", build=True))
    assert result.outcome == "error"
    assert "this is no C++" in Path(result.reason.rpartition("(see ")[2].rstrip(")")).read_text()


@pytest.mark.parametrize(("upstream", "expected"), [("on", "pass"), ("off", "skip")])
def test_a_prebuilt_extension_is_used_unless_upstream_is_off(
    index, pytorch, script, monkeypatch, upstream, expected
):
    index.add(extension_source("ext", "1.0"))
    name, data = wheel("ext", "1.0+pt28cpu", {"ext.py": "built_for = '2.8.0'"})
    index.pages[f"/whl/{name.replace('+', '%2B')}"] = data
    index.pages["/whl/torch-2.8.0%2Bcpu.html"] = (
        f"<a href='{name.replace('+', '%2B')}'>{name}</a>".encode()
    )
    monkeypatch.setenv("TORCHBISECT_UPSTREAM", upstream)
    path = script(CHECKS_EXTENSION, header='dependencies = ["ext==1.0"]')
    assert outcomes(matrix(path, torch="2.7,2.8")) == ["skip", expected]


def test_exclude_newer_resolves_dependencies_as_of_that_day(index, script):
    index.add(wheel("lib", "1.0"), uploaded="2025-06-01")
    index.add(wheel("lib", "2.0"), uploaded="2025-06-02")
    path = script(header=NEEDS_LIB)
    assert versions_of("lib", matrix(path, torch="2.8")) == ["2.0"]
    assert versions_of("lib", matrix(path, torch="2.8", exclude_newer="2025-06-01")) == ["1.0"]


def test_a_resolution_is_kept_though_a_dependencys_newest_version_needs_a_newer_python(
    empty_index, script, monkeypatch
):
    """With two indexes, the files of each pinned package are compared with uv's log."""
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{empty_index.url}/another")
    empty_index.add(torch_wheel("2.8.0", requires=["networkx"]))
    empty_index.add(wheel("networkx", "3.6"))
    empty_index.add(wheel("networkx", "3.7", requires_python=">=3.99"), requires_python=">=3.99")
    first, second = (cli("matrix", script(), "--torch=2.8", "--fresh").stderr for _ in range(2))
    assert "not stored" not in first
    assert "resolve dependencies" not in second
