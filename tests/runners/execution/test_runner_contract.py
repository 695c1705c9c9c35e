"""What every runner must do.

Both runners start the same supervisor and hook, so what only those decide is tested on one.
"""

import json
import shutil
import uuid

import pytest
from packaging.version import Version

from tests.support.commands import only, processes_with
from tests.support.wheels import extension_source, wheel
from torchbisect import matrix
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.common.trust import Trust
from torchbisect.runners.execution.runner import RunSpec
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline

ENTRY_POINT = "[console_scripts]\ntool = lib:main\n"
on_both_runners = pytest.mark.parametrize(
    "runner", ["venv", pytest.param("docker", marks=pytest.mark.docker)]
)


@pytest.fixture
def runner():
    return "venv"


@pytest.fixture
def run(index, script, runner):
    def run_script(body, header="", options="", **flags):
        path = script(body, header=header, options=options)
        return only(matrix(path, torch="2.8", runner=runner, **flags))

    return run_script


@on_both_runners
def test_a_repro_runs_as_main_with_its_dependencies_their_python_and_their_scripts(
    run, index, runner
):
    files = {"lib.py": "def main():\n    import torch\n    print(torch.__version__)"}
    index.add(wheel("lib", "1.0", files | {"lib-1.0.dist-info/entry_points.txt": ENTRY_POINT}))
    body = """
        import subprocess, sys, lib
        print(__name__, sys.argv)
        lib.main()
        subprocess.run(["tool"], check=True)
        subprocess.run(["python", "-c", "import lib; lib.main()"], check=True)
    """
    result = run(body, header='dependencies = ["lib"]')
    assert result.outcome == "pass"
    assert result.signature is None
    assert result.log == "__main__ ['repro.py']\n2.8.0\n2.8.0\n2.8.0\n"
    assert result.conditions.runner == runner


@on_both_runners
def test_an_exception_is_stored_with_its_chain_and_frames(run):
    result = run("""
        try:
            {}["key"]
        except KeyError as error:
            raise RuntimeError("lookup failed") from error
    """)
    outer, inner = result.failure.chain
    assert result.outcome == "fail"
    assert outer.type == "RuntimeError"
    assert inner.type == "KeyError"
    assert inner.link == "cause"
    assert [(frame.file, frame.line) for frame in outer.frames] == [("repro.py", 4)]


def test_a_printed_traceback_counts_when_the_repro_exits_by_itself(run):
    result = run("""
        import sys, traceback
        try:
            1 / 0
        except ZeroDivisionError:
            traceback.print_exc()
            sys.exit(2)
    """)
    assert result.signature == "ZeroDivisionError: division by zero"


def test_an_exit_with_no_exception_is_known_by_its_last_words(run):
    assert run("raise SystemExit('values differ')").signature == "exit status 1: values differ"


def test_exit_status_125_is_a_skip(run):
    result = run("print('needs two GPUs'); raise SystemExit(125)")
    assert result.outcome == "skip"
    assert result.reason.endswith("needs two GPUs")


def test_a_crash_names_its_signal_and_its_place(run):
    result = run("import ctypes\nctypes.string_at(0)")
    assert result.outcome == "crash"
    assert result.signature == "SIGSEGV"
    assert result.failure.statement.line == 2


@on_both_runners
def test_a_kill_is_a_crash_and_an_exit_status_of_137_is_not(run):
    assert run("import os; os.kill(os.getpid(), 9)").signature == "SIGKILL"
    assert run("raise SystemExit(137)").outcome == "fail"


@on_both_runners
def test_a_hang_leaves_its_stack_and_no_process(run):
    word = f"sleeper-{uuid.uuid4()}"
    result = run(
        f"""
        import os, signal, subprocess, sys

        def spin_here():
            sum(range(10**14))  # native code, which never lets go of the GIL

        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sleep = [sys.executable, "-c", "import time; time.sleep(300)", {word!r}]
        subprocess.Popen(sleep)
        if os.fork() == 0:
            subprocess.Popen(sleep, start_new_session=True, env={{}})
            os._exit(0)
        os.wait()
        print("all started")
        spin_here()
        """,
        timeout=1.5,
    )
    assert result.outcome == "timeout"
    assert result.signature == "timeout"
    assert [frame.function for frame in result.failure.stack] == ["<module>", "spin_here"]
    assert "all started" in result.log
    assert "spin_here" in result.log
    assert processes_with(word) == []


def test_a_child_that_lingers_does_not_make_a_pass_a_timeout(run):
    word = f"sleeper-{uuid.uuid4()}"
    sleep = f"[sys.executable, '-c', 'import time; time.sleep(300)', {word!r}]"
    assert run(f"import subprocess, sys; subprocess.Popen({sleep})").outcome == "pass"
    assert processes_with(word) == []


@on_both_runners
def test_a_flood_of_output_keeps_its_head_and_tail(run):
    result = run("""
        import sys
        print("the start")
        for _ in range(10):
            sys.stdout.buffer.write(b"\\xff\\0" * 500_000)
        raise ValueError("the end")
    """)
    assert result.log.startswith("the start")
    assert result.log.endswith("ValueError: the end\n")
    assert "bytes left out" in result.log
    assert len(result.log) < 600_000


@on_both_runners
def test_a_repro_sees_its_own_variables_and_no_token(run, monkeypatch):
    for name in ("GITHUB_TOKEN", "TORCHBISECT_TOKEN", "TORCH_LOGS", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.setenv(name, "secret")
    body = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(
        run(body, options='env = {A = "header", B = "header"}', env={"B": "$(x) y"}).log
    )
    assert seen["A"] == "header"
    assert seen["B"] == "$(x) y"
    assert seen["TORCHBISECT_DEVICE"] == "cpu"
    assert "secret" not in seen.values()
    assert "PIP_INDEX_URL" not in seen


@on_both_runners
def test_runs_share_no_folder_home_or_compile_cache(index, script, runner):
    path = script("""
        import os, tempfile
        named = [os.environ[name] for name in ("HOME", "TORCHINDUCTOR_CACHE_DIR")]
        for folder in ".", tempfile.gettempdir(), *named:
            os.makedirs(folder, exist_ok=True)
            open(os.path.join(folder, "left_behind"), "x")
    """)
    for _ in range(2):
        assert only(matrix(path, torch="2.8", runner=runner, fresh=True)).outcome == "pass"
    assert not (path.parent / "left_behind").exists()


@on_both_runners
def test_files_are_brought_along_and_others_are_not(run, script):
    folder = script("value = 3", name="helper").parent
    script(name="bystander")
    (folder / "data").mkdir()
    (folder / "data" / "a b.txt").write_text("text")
    body = """
        import os, helper
        print(helper.value, open("data/a b.txt").read(), os.path.exists("bystander.py"))
    """
    assert run(body, options='files = ["helper.py", "data"]').log == "3 text False\n"


@pytest.mark.parametrize(
    ("runner", "name"),
    [
        *(("venv", name) for name in ("torch", "json", "-c", "a b;$(x) é")),
        pytest.param("docker", "a b;$(x) é", marks=pytest.mark.docker),
    ],
)
def test_any_file_name_will_do(index, script, runner, name):
    path = script("import torch; raise ValueError(torch.release)", name=name)
    (cell,) = matrix(path, torch="2.8", runner=runner).cells
    assert cell.repro == name
    assert cell.result.signature == "ValueError: (2, 8, 0)"


def test_graphs_are_counted_and_a_pass_with_none_is_marked(run):
    compiled = run("import torch; torch.compile(abs)(1)")
    assert compiled.graphs == 1
    assert compiled.graph_breaks == 0
    assert not compiled.compiled_nothing
    eager = run("import torch; torch.compile(abs, eagerly=True)(1)")
    assert eager.graphs == 0
    assert eager.graph_breaks == 2
    assert eager.compiled_nothing
    assert not run("import torch").compiled_nothing


def test_watching_adds_no_import_of_torch_no_frame_and_no_thread(run):
    result = run("""
        import os, sys
        assert "torch" not in sys.modules
        assert sys._getframe().f_back is None
        assert sys.excepthook is sys.__excepthook__ and sys.gettrace() is None
        assert len(os.listdir("/proc/self/task")) == 1
    """)
    assert result.outcome == "pass", result.log


@on_both_runners
def test_an_extension_is_compiled_where_it_will_run(run, index):
    index.add(extension_source("ext", "1.0"))
    result = run("import ext; print(ext.built_for)", header='dependencies = ["ext"]', build=True)
    assert result.log == "2.8.0\n", result.reason


@on_both_runners
def test_a_build_from_source_gets_a_copy_of_its_tree_and_returns_what_it_made(
    index, runner, tmp_path
):
    (tree := tmp_path / "tree").mkdir()
    (tree / "kernel.cpp").write_text("the source")
    build = """
import os, shutil
os.mkdir("made")
shutil.move("source/kernel.cpp", "made/kernel.o")
if "CCACHE_DIR" in os.environ:
    open(os.environ["CCACHE_DIR"] + "/object", "w").close()
    print("ccache")
"""
    spec = RunSpec(
        {"build.py": build.encode()},
        ("python", "build.py"),
        60,
        trust=Trust.OWN,
        collect="made",
        source=tree,
        compiler_cache=True,
    )
    with open_pipeline(load_settings(), RunOptions(runner=runner), Progress()) as pipeline:
        target = next(pipeline.executor.runner.pythons())
        environment = pipeline.planner.bare_environment(Version("2.8.0"), target)
        execution = pipeline.executor.runner.run(environment, spec)
    has_ccache = runner == "docker" or shutil.which("ccache")
    assert execution.log == ("ccache\n" if has_ccache else "")
    assert execution.collected == {"kernel.o": b"the source"}
    assert (tree / "kernel.cpp").exists()
