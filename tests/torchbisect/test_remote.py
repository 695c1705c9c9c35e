"""`--server`, from a machine with a store of its own."""

import json

import pytest

from tests.support.commands import cli, cli_json, only, wait_until
from tests.support.forked import ForkedCommand
from tests.support.service import TOKEN
from torchbisect import BadInputError, bisect, matrix
from torchbisect.runners.repro.repro import load_repro
from torchbisect.service.api.uploads import Upload


@pytest.fixture
def elsewhere(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_TOKEN", TOKEN)
    return lambda *flags: serve(*flags, home=tmp_path / "server", cache=tmp_path / "server-cache")


def test_a_matrix_is_uploaded_once_though_the_service_is_away_for_a_while(
    index, elsewhere, script, tmp_path, monkeypatch
):
    service, gate, begun = elsewhere("--no-worker"), tmp_path / "gate", tmp_path / "begun"
    (tmp_path / "project" / "data.bin").write_bytes(b"\xff\xfe\0")
    body = f"""
        import os, time
        open({str(begun)!r}, "w")
        while not os.path.exists({str(gate)!r}): time.sleep(0.05)
        print("é")
    """
    path = script(body, options='files = ["data.bin"]')
    command = ["matrix", path, "--torch", "2.7,2.8", "--server", service.url]
    command += ["--writable", tmp_path]
    log = tmp_path / "log"
    with ForkedCommand(*command, log=log):
        wait_until(begun.exists)
        service.kill()
        gate.mkdir()  # a file that appears during a run would keep its result from being reused
        wait_until(lambda: "upload to" in log.read_text())
        service.start()
    assert "2 of 2 results were new" in log.read_text()
    assert "0 of 2 results were new" in cli(*command).stderr
    assert service.get("grid")["cells"] == cli_json("show")["cells"]
    results = service.get("repros/repro/results")["items"]
    assert [service.get(f"results/{each['id']}/log") for each in results] == ["é\n"] * 2

    sound = json.loads(
        Upload.of(load_repro(path), [only(matrix(path, torch="2.9"))]).model_dump_json()
    )
    for old, new in [
        ('"2.9.1"', '"x"'),
        ('"pass"', '"fail"'),
        ('"venv"', '"\\u0000"'),
        ('"with_": []', '"with_": ["\\ud800"]'),
    ]:
        upload = json.loads(json.dumps(sound).replace(old, new))
        assert service.refusal("POST", "uploads", upload)[0].startswith("results.0")
    assert service.refusal("POST", "uploads", sound | {"name": "mylib::test"})[0] == "name"
    monkeypatch.setenv("TORCHBISECT_TOKEN", "wrong")
    assert "401" in cli(*command, status=2).stderr


def test_a_bisection_runs_remotely_and_prints_the_same_answer(history, elsewhere, tmp_path):
    service, path = elsewhere(), history("...AAA")
    (tmp_path / "corpus" / "repro.py").write_text("'another script of that name'")
    done = cli("bisect", path, "--good", "2.7", "--bad", "2.8", "--steady", "--server", service.url)
    assert "torch 2.8.0: fail" in done.stderr
    assert done.stdout.startswith("torch 2.8.0 broke repro. The release before it, 2.7.1, works")
    assert "torch/ops.py:3" in done.stdout
    assert not (tmp_path / "cache" / "environments").exists()
    by_name = bisect("repro", torch="2.7,2.8", until="release", server=service.url)
    assert by_name.exit_status == 3
    assert len(service.get("bisections")["items"]) == 2
    with pytest.raises(BadInputError, match="--build does not go with --server"):
        bisect(path, build=True, server=service.url)
    with pytest.raises(BadInputError, match=r"no torch 9\.9"):
        bisect(path, good="9.9", server=service.url)
