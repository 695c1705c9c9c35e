"""A script that only shares its name with another never takes over its row."""

import re
import shlex
from pathlib import Path

from tests.support.commands import cli, cli_json
from tests.support.service import TOKEN


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def rows(grid):
    return sorted((cell["repro"].partition("@")[0], cell["outcome"]) for cell in grid["cells"])


def run(path, *flags):
    return cli_json("matrix", path, "--torch", "2.8", *flags, status=None)["cells"][0]["repro"]


def test_two_files_of_one_name_have_a_row_each_and_an_edit_keeps_its_row(index):
    first, second = run(write("a/repro.py", "1 / 0")), run(write("b/repro.py", "pass"))
    assert rows(cli_json("show")) == [("repro", "fail"), ("repro", "pass")]
    assert run(write("b/repro.py", "raise SystemExit(125)")) == second
    Path("a").rename("moved")
    assert run("moved/repro.py") == run(write("moved/repro.py", "pass")) == first == "repro"
    assert rows(cli_json("show")) == [("repro", "pass"), ("repro", "skip")]
    for subject in ("b/repro.py", second):
        assert rows(cli_json("show", subject)) == [("repro", "skip")]


def test_a_file_that_is_named_like_a_repro_of_the_corpus_leaves_its_row_alone(index, monkeypatch):
    write("corpus/known.py", "1 / 0")
    monkeypatch.setenv("TORCHBISECT_CORPUS", str(Path("corpus").resolve()))
    run("known")
    run(write("mine/known.py", "pass"))
    assert rows(cli_json("show", "known")) == [("known", "fail")]


def test_no_upload_takes_over_a_row_of_the_service(history, serve, tmp_path, monkeypatch):
    service, path = serve(home=tmp_path / "server"), history(".A", ["2.7.1", "2.8.0"])
    service.add_as_operator(path)
    monkeypatch.setenv("TORCHBISECT_TOKEN", TOKEN)
    remote = "--server", service.url
    run(path, *remote)
    stub = write("mine/repro.py", "print('fine')")
    run(stub, *remote)
    assert "fails on torch 2.8.0" in service.get("/repros/repro/badge.svg")
    assert service.get("repros/repro")["source"] == path.read_text()
    assert service.refusal("POST", "repros", {"name": "repro", "source": "pass"}, status=409)

    ends = "--good", "2.7", "--bad", "2.8", "--steady", "--until", "release", "--check", "exit"
    for person in ("ann", "bob", "bob"):
        monkeypatch.setenv("TORCHBISECT_HOME", str(tmp_path / person))
        text = Path("bug.py").read_text() if Path("bug.py").exists() else path.read_text()
        done = cli("bisect", write("bug.py", f"{text}# {person}\n"), *ends, *remote)
    names = [name for name in service.get("repros")["items"] if name.startswith("bug")]
    endings = [service.get(f"repros/{name}")["source"].split()[-1] for name in names]
    assert endings == ["ann", "bob"]
    assert f"this one is {names[1]} there" in done.stderr
    shown = cli(*shlex.split(re.search(r"torchbisect (show .*)", done.stdout)[1])).stdout
    cli(*shlex.split(re.search(r"torchbisect (bisect .*)", shown)[1]))
