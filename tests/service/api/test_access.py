"""Who gets in, with what, and where their code runs."""

import re
from uuid import uuid4

import pytest

from tests.support.api_check import check_api
from tests.support.commands import cli
from tests.support.service import TOKEN
from tests.support.wheels import wheel
from torchbisect import matrix


def test_no_write_succeeds_without_the_token(index, serve, script):
    service = serve("--no-worker", private="off", max_body="1kB", max_queue=2)
    service.add(script())
    writes = [
        (method.upper(), re.sub("{id}", str(uuid4()), path).replace("{name}", "repro"))
        for path, methods in service.get("/openapi.json")["paths"].items()
        for method in methods
        if method != "get"
    ]
    assert len(writes) == 19
    for method, path in writes:
        for token in (None, "wrong", TOKEN[:-1], f"{TOKEN}x", "é"):
            assert service.refusal(method, path, {}, token=token, status=401)[0] == "Authorization"
    assert service.ask("GET", "repros", token=None)["items"] == ["repro"]

    for host in ("example.org", "example.org@localhost", "localhost.example.org", "192.0.2.1", "["):
        assert service.refusal("GET", "grid", headers={"Host": host}, status=400)[0] == "Host"
    assert service.ask("GET", "/healthz", headers={"Host": "localhost:1"}) == {"status": "ok"}

    assert "1000 bytes" in service.refusal("POST", "repros", {"source": "1" * 999}, status=413)[1]
    assert service.refusal("POST", "repros", data=iter([b" " * 600] * 2), status=413)[0] == "body"
    jobs = [service.begin("matrix-runs", torch=version) for version in ("2.7", "2.8", "2.8")]
    assert "limit" in service.refusal("POST", "matrix-runs", {"torch": "2.9"}, status=429)[1]
    service.ask("POST", f"{jobs[0]}/cancel")
    assert service.begin("matrix-runs", torch="2.9") not in jobs


def test_a_token_is_made_once_and_is_needed_for_reads_too(serve, tmp_path):
    service, path = serve("--no-worker", token=""), tmp_path / "home" / "token"
    token = path.read_text().strip()
    assert len(token) > 40
    assert path.stat().st_mode & 0o777 == 0o600
    for read in ("grid", "repros", "bisections", "/metrics"):
        service.refusal("GET", read, token=None, status=401)
    service.ask("GET", "/healthz", token=None)
    service.stop()
    service.start().ask("GET", "grid", token=token)
    assert token not in service.log.read_text()
    port = service.url.rpartition(":")[2]
    assert "already in use" in cli("serve", "--port", port, status=2).stderr


def test_with_no_fit_sandbox_a_worker_takes_only_the_operators_code(index, serve, script, tmp_path):
    index.add(wheel("lib", "1.0"))
    (tmp_path / "corpus" / "own.py").write_text("import torch")
    service = serve(allowed_hosts="ci.example.org", sandbox="none")
    service.ask("GET", "grid", headers={"Host": "CI.example.org:443"})
    service.add(script(f"open({str(tmp_path / 'ran')!r}, 'w')", "submitted"))

    def cells(**body):
        return service.outcome(service.begin("matrix-runs", torch="2.8", **body))["cells"]

    own, submitted = cells()
    assert own["outcome"] == "pass"
    assert submitted["outcome"] == "error"
    assert "TORCHBISECT_TRUST_SUBMITTED" in submitted["reason"]
    assert [cell["outcome"] for cell in cells(repros=["own"], **{"with": ["lib"]})] == ["error"]
    assert not (tmp_path / "ran").exists()
    service.stop()
    service.settings["trust_submitted"] = "on"
    service.start()
    assert [cell["outcome"] for cell in cells()] == ["pass", "pass"]


@pytest.mark.docker
def test_a_submitted_repro_runs_in_a_container(index, serve, script):
    service = serve(runner="auto", sandbox="none")
    service.add(script())
    (cell,) = service.outcome(service.begin("matrix-runs", torch="2.8"))["cells"]
    assert cell["outcome"] == "pass"
    assert cell["runner"] == "docker"


def test_a_repository_that_a_package_names_is_not_read(pytorch, index, serve, script):
    for version in ("1.0", "2.0"):
        index.add(wheel("lib", version, home=f"{index.url}/owner/lib.git"))
    service = serve()
    service.add(script("import lib; assert lib.__version__ < '2'"))
    job = service.begin("bisections", repro="repro", package="lib", until="commit", steady=True)
    (change,) = service.outcome(job)["changes"]
    assert "TORCHBISECT_REPOSITORIES" in change["rungs"][2]["reason"]
    assert not [path for _, path in index.requests if "owner" in path]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_schemathesis_finds_no_5xx_and_no_breach(index, serve, script, request, database):
    if database == "postgres":
        request.getfixturevalue("postgres")
    matrix(script(), torch="2.7,2.8")
    check_api(serve("--no-worker"), "--max-examples=2", "--phases=examples,fuzzing")
