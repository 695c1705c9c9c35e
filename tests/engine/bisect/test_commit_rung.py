import hashlib
import platform
import shlex
import subprocess

import pytest

from tests.support.commands import cli
from tests.support.repository import Repository
from tests.support.wheels import extension_files, torch_wheel, wheel
from torchbisect import bisect

GOOD, BAD = (
    {"torch/ops.py": "def op(): pass\n"},
    {"torch/ops.py": "def op(): raise ValueError('the bug')\n"},
)
PLATFORM = f"py3-none-linux_{platform.machine()}"


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path / "upstream")
    made.commit("Start", GOOD | {"aten/kernel.cpp": "// 0"})
    return made


@pytest.fixture
def release(repository, empty_index):
    """Cuts a branch, commits `picks` to it, publishes it, and goes back to main."""

    def publish(version, *picks, files=None):
        repository.git("switch", "-c", f"release/{version}")
        picked = [repository.commit(message, changes) for message, changes in picks]
        head = repository.commit("Set the version", {"version.txt": version})
        empty_index.add(
            torch_wheel(
                version, files=repository.files("torch") | (files or {}), commit=head, tag=PLATFORM
            )
        )
        repository.git("switch", "main")
        return picked

    return publish


@pytest.fixture
def find(repository, script):
    def run(**options):
        options = {"repo": repository.folder, "steady": True, "until": "commit"} | options
        (change,) = bisect(script("from torch.ops import op; op()"), **options).changes
        return change

    return run


def suspects(change):
    return [suspect.commit for suspect in change.suspects]


@pytest.mark.own_cache
def test_a_commit_is_found_with_no_compile_and_no_installed_file_changes(
    repository, release, find, tmp_path
):
    release("2.7.0")
    repository.fillers(3, "torch")
    repository.commit(
        "Move it", {"torch/ops.py": None, "torch/ops/__init__.py": GOOD["torch/ops.py"]}
    )
    (parent,) = repository.fillers(1, "torch")
    message = "Be strict\n\nPull Request resolved: https://example.org/pytorch/pull/1234"
    culprit = repository.commit(message, {"torch/ops/__init__.py": BAD["torch/ops.py"]})
    repository.fillers(3, "torch")
    release("2.8.0")

    def installed():
        return {
            p: hashlib.sha256(p.read_bytes()).digest()
            for p in tmp_path.glob("cache/**/torch/**/*.py")
        }

    find(until="release")
    before = installed()
    change = find()
    assert change.before.commit == parent
    assert change.after.commit == culprit
    assert change.last_pass == parent[:9]
    assert [(s.commit, s.title, s.pull_request, s.branch) for s in change.suspects] == [
        (culprit, "Be strict", 1234, "main")
    ]
    assert change.compare_url.endswith(f"/compare/{parent}...{culprit}")
    assert change.pin == "torch<2.8.0"
    assert installed() == before
    assert before


def test_a_cherry_pick_is_found_where_the_branch_point_is_good(repository, release, find):
    release("2.7.0")
    repository.fillers(5, "torch")
    _, culprit = release("2.8.0", ("Harmless", {"torch/a.py": ""}), ("Picked", BAD))
    change = find()
    assert suspects(change) == [culprit]
    assert change.suspects[0].branch == "new release"


def test_a_fix_that_only_the_old_branch_took_is_found(repository, release, find):
    repository.commit("Old mistake", BAD)
    (mend,) = release("2.7.0", ("Revert it for the release", GOOD))
    repository.fillers(5, "torch")
    release("2.8.0")
    change = find()
    assert suspects(change) == [mend]
    assert change.suspects[0].branch == "old release"
    assert "old release's branch took a commit" in change.notes[-1]


def test_native_changes_keep_the_range_wide_and_reverts_are_marked(repository, release, find):
    release("2.7.0")
    repository.fillers(4, "torch")
    first = repository.commit("Faster kernel (#5)", {"aten/kernel.cpp": "// 1"})
    second = repository.commit("Tweak (#6)", {"aten/kernel.cpp": "// 2"})
    revert = repository.commit(
        f'Revert "Tweak (#6)"\n\nThis reverts commit {second}.', {"aten/kernel.cpp": "// 1"}
    )
    reland = repository.commit("Tweak (#6)", {"aten/kernel.cpp": "// 2"} | BAD)
    last = repository.commit("More (#7)", {"aten/kernel.cpp": "// 3"})
    repository.fillers(4, "torch")
    release("2.8.0")
    change = find()
    assert suspects(change) == [first, second, revert, reland, last]
    marks = [(s.pull_request, s.reverts, s.reverted_by, s.reland) for s in change.suspects[1:4]]
    assert marks == [(6, None, revert, False), (None, second, None, False), (6, None, None, True)]
    assert "--build" in change.notes[-1]
    assert suspects(find(until="lines")) == [reland, first, second, revert, last], (
        "its lines give it away"
    )


def test_no_commit_is_blamed_for_what_only_the_wheel_has(repository, release, find):
    repository.commit("Call generated code", {"torch/ops.py": "from torch.generated import op"})
    release("2.7.0", files={"torch/generated.py": GOOD["torch/ops.py"]})
    repository.fillers(5, "torch")
    release("2.8.0", files={"torch/generated.py": BAD["torch/ops.py"]})
    change = find()
    assert change.suspects == []
    assert change.commits == 0
    assert "how the wheels were built" in change.notes[-1]


def test_data_that_torch_reads_at_run_time_is_laid_over_the_wheel(repository, release, find):
    reads = "import json, torch\ndef op(): assert json.load(open(torch.__path__[0] + '/x.json'))"
    repository.commit("Read it", {"torch/ops.py": reads, "torch/x.json": "1"})
    release("2.7.0")
    repository.commit("Other data", {"torch/x.json": "2"})
    culprit = repository.commit("Wrong data", {"torch/x.json": "0"})
    release("2.8.0")
    assert suspects(find()) == [culprit]


def test_with_no_history_the_range_and_its_link_remain(repository, release, find):
    release("2.7.0")
    repository.commit("Break", BAD)
    release("2.8.0")
    change = find(repo=None)
    assert change.before.version == "2.7.0"
    assert change.after.version == "2.8.0"
    assert change.compare_url.endswith(f"{change.before.commit}...{change.after.commit}")
    assert "TORCHBISECT_UPSTREAM is off" in change.rungs[2].reason


def test_a_url_is_cloned_without_blobs_once_and_brought_up_to_date(
    repository, release, find, tmp_path
):
    repository.git("config", "uploadpack.allowFilter", "true")
    repository.git("branch", "someone/stale")
    repository.git("tag", "ciflow/1")
    release("2.7.0")
    culprit = repository.commit("Break", BAD)
    release("2.8.0")
    assert suspects(find(repo=repository.folder.as_uri())) == [culprit]
    repository.fillers(2, "torch")
    fix = repository.commit("Mend", GOOD)
    release("2.9.0")
    assert suspects(find(repo=repository.folder.as_uri(), bad="2.8", good="2.9")) == [fix]
    (clone,) = tmp_path.glob("cache/clones/*")
    assert "blob:none" in (clone / "config").read_text()
    refs = subprocess.check_output(["git", "-C", clone, "for-each-ref"], text=True)
    assert "stale" not in refs
    assert "ciflow" not in refs


def test_the_markdown_has_the_answer_the_repro_and_a_command_that_works(
    repository, release, script, monkeypatch
):
    release("2.7.0")
    culprit = repository.commit("<img src=x> *hi* @someone | (#9)", BAD)
    release("2.8.0")
    path = script("from torch.ops import op; op()  # ```", name="my repro")
    flags = ["--repo", repository.folder, "--steady", "--until", "commit", "--env", "KEY=hunter2"]
    report = cli("bisect", path.name, *flags, "--markdown").stdout
    assert (
        report.index(culprit[:9])
        < report.index("**Fixed?** No")
        < report.index("**Pin:** `torch<2.8.0`")
    )
    assert r"\<img src=x\> \*hi\* @&#8203;someone \| (`#9`)" in report
    assert "````python\nfrom torch.ops import op; op()  # ```\n````" in report
    assert "hunter2" not in report
    monkeypatch.setenv("KEY", "1")
    program, *arguments = shlex.split(report.splitlines()[-2])
    assert program == "torchbisect"
    assert f"{culprit[:9]} <img" in cli(*arguments).stdout


def test_an_extension_is_built_from_source_commit_by_commit(index, script, tmp_path):
    repository = Repository(tmp_path / "ext")

    def native(answer, revision):
        function = f'extern "C" const char* built_for() {{ return "{answer}"; }}'
        return {"native.cpp": f"// {revision}\n{function}"}

    def publish(version):
        repository.git("tag", f"v{version}")
        subprocess.run(
            [
                "g++",
                "-shared",
                "-fPIC",
                repository.folder / "native.cpp",
                "-o",
                tmp_path / "native.so",
            ],
            check=True,
        )
        files = repository.files("ext") | {"ext/native.so": (tmp_path / "native.so").read_bytes()}
        index.add(wheel("ext", version, files, tag=PLATFORM, home=repository.folder.as_uri()))

    repository.commit("Start", extension_files("ext", "1.0") | native("right", 0))
    publish("1.0")
    commits = [
        repository.commit(f"Step {n}", native("right" if n < 3 else "wrong", n))
        for n in range(1, 5)
    ]
    repository.commit("Does not compile", {"native.cpp": "oops"})
    repository.commit("Compiles again", native("wrong", 10))
    publish("2.0")
    path = script("import ext; assert ext.built_for == 'right'")
    options = {"package": "ext", "steady": True, "until": "commit"}
    assert bisect(path, **options).changes[0].commits == 6
    assert suspects(bisect(path, build=True, **options).changes[0]) == [commits[2]]
    assert 2 < len(list(tmp_path.glob("cache/compiled/*/*.whl"))) < 6


TORCH_BACKEND = """\
import glob, os, zipfile

def build_wheel(folder):
    assert os.environ["USE_CUDA"] == "0" and os.path.exists("third_party/sub/header.h")
    assert os.environ["USE_NCCL"] == "0", "later trees would clone NCCL"
    assert os.path.exists("third_party/nccl"), "the trees of 2.7 would clone NCCL"
    version = os.environ["PYTORCH_BUILD_VERSION"]
    info = f"torch-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/torch-{version}-py3-none-any.whl", "w") as wheel:
        for path in glob.glob("torch/*.py"):
            wheel.write(path)
        wheel.write("aten/kernel.cpp", "torch/kernel.py")
        wheel.writestr("torch/version.py", f"__version__ = {version!r}; git_version = 'Unknown'")
        metadata = f"Metadata-Version: 2.1\\nName: torch\\nVersion: {version}"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
"""


def test_torch_is_built_from_source_with_its_submodules(
    repository, release, find, empty_index, tmp_path, monkeypatch
):
    for name, value in [("COUNT", "1"), ("KEY_0", "protocol.file.allow"), ("VALUE_0", "always")]:
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    empty_index.add(wheel("cmake", "3.31"))
    submodule = Repository(tmp_path / "sub")
    submodule.commit("Start", {"header.h": ""})
    repository.git("submodule", "add", submodule.folder.as_uri(), "third_party/sub")
    files = {
        "torch/__init__.py": "from torch.version import __version__",
        "torch/ops.py": "from torch.kernel import op",
    }
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    repository.commit(
        "Build",
        files
        | {
            "backend.py": TORCH_BACKEND,
            "pyproject.toml": pyproject,
            "aten/kernel.cpp": GOOD["torch/ops.py"],
        },
    )
    release("2.7.0", files={"torch/kernel.py": GOOD["torch/ops.py"]})
    kernels = [GOOD["torch/ops.py"] + "#", BAD["torch/ops.py"], BAD["torch/ops.py"] + "#"]
    commits = [repository.commit("Kernel", {"aten/kernel.cpp": kernel}) for kernel in kernels]
    release("2.8.0", files={"torch/kernel.py": BAD["torch/ops.py"]})
    change = find(build=True)
    assert suspects(change) == [commits[1]], change.notes
