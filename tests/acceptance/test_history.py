"""The commit and lines rungs, on a history made from the Python files of real torch 2.8.0."""

import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import only
from tests.support.repository import Repository
from torchbisect import bisect, matrix

FAULT = "\n\ndef softmin(input, dim=None, **_):\n    return input.softmax(dim)\n"
REPRO = """
    import torch
    weights = torch.nn.functional.softmin(torch.tensor([0.0, 1.0]), dim=0)
    assert weights[0] > weights[1], "softmin favours the larger value"
"""


def make_history(repository, installed):
    """Returns the planted commit. The real wheel stands for the tag on the release branch."""
    for path in (installed / "torch").rglob("*.py"):
        copy = repository.folder / path.relative_to(installed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (repository.folder / "torch/version.py").unlink()  # the build writes it
    repository.commit("Start")
    repository.git("switch", "-c", "release/2.8")
    repository.commit("Pick a change to the docs", {"docs/notes.md": "2.8"})
    repository.git("tag", "v2.8.0")
    repository.git("switch", "main")

    def append(name, text):
        return {name: (installed / name).read_text() + text}

    for stretch in (40, 54):  # the second lies where the search looks first
        repository.fillers(stretch, "torch/utils")
        repository.commit(
            "Break the import", append("torch/nn/init.py", "\nimport missing_module\n")
        )
        repository.fillers(5, "torch/utils")
        repository.commit("Mend the import", append("torch/nn/init.py", ""))
    repository.fillers(30, "torch/utils")
    planted = repository.commit("Simplify softmin (#4242)", append("torch/nn/functional.py", FAULT))
    repository.fillers(69, "torch/utils")
    return planted


def make_wheel(repository, installed, folder):
    """The head of main as torch 2.8.99: its Python files with the real native code."""
    (info,) = installed.glob("torch-2.8.0*.dist-info")
    version = info.name.removeprefix("torch-").removesuffix(".dist-info")
    head, new_info = repository.git("rev-parse", "HEAD"), "torch-2.8.99.dist-info"
    tag = (info / "WHEEL").read_text().partition("Tag: ")[2].split()[0]
    files = {
        path.relative_to(root): path
        for root in (installed, repository.folder)
        for top in ("torch", "torchgen", "functorch")
        for path in (root / top).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    facts = files.pop(Path("torch/version.py")).read_text()
    with zipfile.ZipFile(folder / f"torch-2.8.99-{tag}.whl", "w") as wheel:
        for name, path in files.items():
            wheel.write(path, name)
        lines = [
            line
            for line in facts.splitlines()
            if not line.startswith(("git_version", "__version__"))
        ]
        wheel.writestr(
            "torch/version.py",
            "\n".join([*lines, "__version__ = '2.8.99'", f"git_version = {head!r}"]),
        )
        wheel.writestr(
            f"{new_info}/METADATA",
            (info / "METADATA").read_text().replace(f"Version: {version}", "Version: 2.8.99", 1),
        )
        wheel.write(info / "WHEEL", f"{new_info}/WHEEL")
        wheel.writestr(f"{new_info}/RECORD", "")


@pytest.mark.acceptance
@pytest.mark.real_torch
def test_a_planted_fault_is_found_among_200_commits_with_no_compile(script, tmp_path, monkeypatch):
    where = only(
        matrix(
            script("import torch; print(torch.__path__[0])", "where"), torch="2.8.0", device="cpu"
        )
    )
    installed = Path(where.log.splitlines()[-1]).parent
    repository = Repository(tmp_path / "pytorch")
    planted = make_history(repository, installed)
    (wheels := tmp_path / "wheels").mkdir()
    make_wheel(repository, installed, wheels)
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    try:
        options = {
            "torch": "2.8.0,2.8.99",
            "repo": repository.folder,
            "device": "cpu",
            "steady": True,
        }
        (change,), (by_lines,) = (
            bisect(script(REPRO), good="2.8.0", bad="2.8.99", **options, **rungs).changes
            for rungs in ({"until": "commit"}, {"skip": ["commit"]})
        )
    finally:
        shutil.rmtree(wheels)
    assert int(repository.git("rev-list", "--count", "main")) > 200
    assert [(suspect.commit, suspect.pull_request) for suspect in change.suspects] == [
        (planted, 4242)
    ]
    assert any("missing_module" in (each.signature or "") for each in change.rungs[2].tested)
    assert by_lines.lines[0].file == "torch/nn/functional.py"
    assert by_lines.lines[0].function == "softmin"
    assert by_lines.suspects[0].commit == planted
    assert by_lines.suspects[0].revert_flips is True
