import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.support import answers as made
from tests.support.commands import only, outcomes, wait_until
from tests.support.wheels import wheel
from torchbisect import BadInputError, matrix
from torchbisect.engine.matrix.cells import make_cell
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.repro.header import parse_header

BREAKS_IN_2_8 = "import torch; assert torch.release < (2, 8), 'broken'"


def cached(path, **options):
    return matrix(path, torch="2.8", **options).cells[0].cached


def test_the_default_is_2_7_2_8_and_the_latest(index, script):
    grid = matrix(script(BREAKS_IN_2_8))
    assert [str(version) for version in grid.versions] == ["2.7.1", "2.8.0", "2.9.1"]
    assert outcomes(grid) == ["pass", "fail", "fail"]
    assert grid.exit_status == 1


def test_a_repeated_matrix_runs_nothing(index, script, tmp_path):
    path = script(f"open({str(tmp_path / 'runs')!r}, 'a').write('x')\n{BREAKS_IN_2_8}")
    first, second = (matrix(path, writable=tmp_path) for _ in range(2))
    assert (tmp_path / "runs").read_text() == "xxx"
    assert [cell.cached for cell in second.cells] == [True] * 3
    assert [cell.result.signature for cell in second.cells] == [
        c.result.signature for c in first.cells
    ]
    matrix(path, fresh=True, writable=tmp_path)
    assert (tmp_path / "runs").read_text() == "xxxxxx"


def test_a_result_is_not_reused_for_another_revision_environment_or_variable(index, script):
    index.add(wheel("lib", "1.0"))
    path = script()
    assert [cached(path), cached(path)] == [False, True]
    assert not cached(path, with_=["lib"])
    assert cached(path, with_=["lib==1.0"])
    assert [cached(path, env={"A": value}) for value in "121"] == [False, False, True]
    assert not cached(script("import torch  # edited"))


def test_a_timeout_is_reused_only_at_an_equal_or_shorter_limit(index, script):
    path = script("import time; time.sleep(0.7)")
    assert only(matrix(path, torch="2.8", timeout=0.3)).outcome == "timeout"
    assert [cached(path, timeout=limit) for limit in (0.3, 0.2)] == [True, True]
    assert only(matrix(path, torch="2.8", timeout=60)).outcome == "pass"
    assert only(matrix(path, torch="2.8", timeout=0.5)).outcome == "timeout"


def test_an_error_is_never_reused_but_a_repros_own_skip_is(index, script):
    path = script("raise SystemExit(125)", header='dependencies = ["lib"]')
    assert only(matrix(path, torch="2.8")).outcome == "error"
    index.add(wheel("lib", "1.0"))
    assert only(matrix(path, torch="2.8")).outcome == "skip"
    assert cached(path)


@pytest.mark.own_cache
def test_the_timeout_does_not_count_the_install(index, script):
    gate = index.gates["/files/torch-2.8.0-py3-none-any.whl"] = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(matrix, script(), torch="2.8", timeout=2)
        wait_until(lambda: index.downloads("torch-2.8.0"))
        assert not wait([running], 2.2).done, "the download alone outlasts the timeout"
        gate.set()
    assert only(running.result()).outcome == "pass"


def test_runs_go_in_parallel(index, script, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_JOBS", "2")
    meets_the_other = f"""
        import glob, os, time
        open({str(tmp_path)!r} + f"/here-{{os.path.basename(__file__)}}", "w")
        while len(glob.glob({str(tmp_path)!r} + "/here-*")) < 2:
            time.sleep(0.05)
    """
    paths = [script(meets_the_other, name) for name in "ab"]
    assert outcomes(matrix(paths, torch="2.8", timeout=30, writable=tmp_path)) == ["pass"] * 2


@pytest.mark.own_cache
def test_the_next_build_is_installed_while_a_run_goes_on(index, script, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_JOBS", "2")
    installed = f"{tmp_path}/cache/environments/*/lib/*/*/torch-2.8.0.dist-info"
    waits = script(f"import glob, time\nwhile not glob.glob({installed!r}): time.sleep(0.05)")
    grid = matrix([waits, script(name="quick")], torch="2.7,2.8", timeout=30)
    assert outcomes(grid) == ["pass"] * 4


def test_with_replaces_a_requirement_and_twice_makes_an_axis(index, script):
    for version in ("1.0", "2.0", "3.0"):
        index.add(wheel("my-lib", version))
    path = script(
        "import my_lib; assert my_lib.__version__ == '3.0'", header='dependencies = ["My_Lib==1.0"]'
    )
    cells = matrix(path, torch="2.8", with_=["my-lib==2.0", "my.lib==3.0"]).to_json()["cells"]
    assert [(c["with"], c["outcome"]) for c in cells] == [
        (["my-lib==2.0"], "fail"),
        (["my-lib==3.0"], "pass"),
    ]
    with pytest.raises(BadInputError, match="no such version"):
        matrix(path, torch="2.8", with_=["my-lib==4"])


def test_known_bad_sets_the_exit_status_and_never_the_outcome(index, script):
    index.add(wheel("lib", "1.0"))
    path = script(BREAKS_IN_2_8, header='dependencies = ["lib"]', options='known-bad = ">=2.8"')
    grid = matrix(path, torch="2.7,2.8")
    assert outcomes(grid) == ["pass", "fail"]
    assert grid.exit_status == 0

    for known_bad, expected, status in [
        ('"*"', [False, True], 0),
        ('">=2.9"', [True, False], 1),
        ('[{torch = ">=2.8", match = "bro.en"}]', [True, True], 0),
        ('[{torch = ">=2.8", match = "another"}]', [True, False], 1),
        ('[{torch = "==2.8.*", with = "lib<2"}]', [True, True], 0),
        ('[{with = ["lib>=2"]}]', [True, False], 1),
    ]:
        header = parse_header(script(options=f"known-bad = {known_bad}").read_text(), "repro.py")
        for place, cell in grid.filled.items():
            grid.filled[place] = make_cell(cell.repro, header, cell.result, cached=False)
        assert [cell.expected for cell in grid.cells] == expected, known_bad
        assert grid.exit_status == status, known_bad


def test_a_stopped_matrix_does_not_pass_and_its_json_says_how_to_go_on():
    grid = made.grid({"a": [None]}, stopped=Stop.TIME_LIMIT, resume="torchbisect matrix a.py")
    assert grid.exit_status == 3
    assert grid.to_json()["stopped"] == "time_limit"
    assert grid.to_json()["resume"] == "torchbisect matrix a.py"


def test_a_new_failure_outranks_an_error(index, script):
    paths = [script(BREAKS_IN_2_8, "a"), script(name="b", header='dependencies = ["absent"]')]
    assert matrix(paths, torch="2.8").exit_status == 1
