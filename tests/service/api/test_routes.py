"""The REST API, as a client meets it."""

import requests

from tests.support.commands import cli, cli_json, only, wait_until
from torchbisect import bisect, matrix

HEADER = "# /// script\n# {}\n# ///\nimport torch\n"


def test_a_repro_is_added_run_bisected_followed_and_reported(history, serve):
    service = serve()
    service.add(history("...AAA", before="print('<b>hello</b>')"))
    run = service.outcome(service.begin("matrix-runs", repros=["repro"], torch="2.7,2.8"))
    assert [(c["version"], c["outcome"], c["warm"]) for c in run["cells"]] == [
        ("2.7.1", "pass", False),
        ("2.8.0", "fail", False),
    ]
    assert [change["direction"] for change in run["changes"]] == ["regression"]
    result = f"results/{run['cells'][1]['result_id']}"
    assert service.get(result)["repro"] == "repro"
    assert service.get(result)["packages"] == {"torch": "2.8.0"}
    assert service.get(f"{result}/log").startswith("<b>hello</b>\nTraceback")
    assert [build["version"] for build in service.get("builds")["items"]] == ["2.8.0", "2.7.1"]

    job = service.begin("bisections", repro="repro", good="2.7", bad="2.8", steady=True)
    assert service.begin("bisections", repro="repro", good="2.7.1", bad="2.8.0", steady=True) == job
    events = service.events(job)
    assert [e["status"] for e in events if "status" in e] == ["queued", "running", "done", "done"]
    assert {e["version"] for e in events if e["event"] == "result"} >= {"2.7.1", "2.8.0"}
    assert service.events(job, headers={"Last-Event-ID": "2"}) == events[2:]
    (change,) = service.get(job)["changes"]
    assert change["after"]["version"] == "2.8.0"
    assert change["lines"][0]["file"] == "torch/ops.py"
    assert service.get(f"{job}/report") == cli("show", "--markdown", job.split("/")[1]).stdout
    assert service.refusal("POST", f"{job}/cancel", status=409)[0] == "id"
    metrics = service.get("/metrics")
    assert 'torchbisect_jobs{kind="bisection",status="done"} 1.0' in metrics
    assert 'torchbisect_workers{queue="cpu"} 1.0' in metrics
    assert service.stop() == 0


def test_a_repro_is_updated_archived_and_brought_back_with_nothing_lost(index, serve):
    service, name = serve("--no-worker"), "<i>é & ?%"
    path = "repros/%3Ci%3E%C3%A9%20%26%20%3F%25"
    first = service.ask("POST", "repros", {"name": name, "source": "a = 1"}, status=201)
    assert service.ask("POST", "repros", {"name": name, "source": "a = 1"}) == first
    other = {"name": name, "source": "a = 2"}
    assert service.refusal("POST", "repros", other, status=409)[0] == "name"
    source = HEADER.format('[tool.torchbisect]\n# files = ["lib"]')
    second = service.ask("PUT", path, {"source": source, "files": {"lib/a.py": ""}})
    assert [each["id"] for each in second["revisions"]] == [second["revision"], first["revision"]]
    assert service.get(path)["source"] == source
    assert second["files"] == ["lib/a.py"]
    assert service.get("repros", q="%")["items"] == [name]
    assert service.get("repros", q="_")["items"] == []
    assert service.ask("DELETE", path)["archived"]
    assert service.get("repros")["items"] == []
    assert service.get("repros", archived=True)["items"] == [name]
    assert "archived" in service.refusal("POST", "matrix-runs", {"repros": [name]})[1]
    assert len(service.ask("POST", "repros", other, status=201)["revisions"]) == 3


def test_the_corpus_runs_as_it_was_added_whatever_else_is_stored_or_broken(
    index, serve, script, tmp_path
):
    service = serve()
    service.add(script("import torch"))
    matrix(script("1 / 0"), torch="2.8")
    (tmp_path / "corpus" / "typo.py").write_text("if")
    (cell,) = service.outcome(service.begin("matrix-runs", torch="2.8"))["cells"]
    assert cell["outcome"] == "pass"
    assert service.get("grid")["cells"][0]["outcome"] == "pass"
    assert "typo is left out" in service.log.read_text()
    field, message = service.refusal("POST", "matrix-runs", {"repros": ["typo"]})
    assert field == "repros"
    assert "line 1: syntax error" in message


def test_each_error_names_its_field_and_its_cause(index, serve, script):
    service = serve("--no-worker")
    service.add(script())
    repo = '[tool.torchbisect]\n# packages.lib.repo = "/etc"'
    files = HEADER.format('[tool.torchbisect]\n# files = ["lib"]')
    wheel = "lib @ http://127.0.0.1:1/lib-1-py3-none-any.whl"
    for path, body, field, words in [
        ("repros", {"name": "../x", "source": "1"}, "name", "pattern"),
        ("repros", {"name": "é" * 120 + "x", "source": "1"}, "name", "120"),
        ("repros", {"name": "x"}, "source", "required"),
        ("repros", {"name": "x", "source": "a = 1\nb = (\n"}, "source", "line 2"),
        ("repros", {"name": "x", "source": "-" * 90_000 + "1"}, "source", "nested"),
        (
            "repros",
            {"name": "x", "source": HEADER.format(f"dependencies = [{wheel!r}]")},
            "source",
            "URL",
        ),
        (
            "repros",
            {"name": "x", "source": HEADER.format('dependencies = ["-e ."]')},
            "source",
            "not a valid requirement",
        ),
        ("repros", {"name": "x", "source": HEADER.format(repo)}, "source", "REPOSITORIES"),
        ("repros", {"name": "x", "source": files}, "source", "none is given"),
        (
            "repros",
            {"name": "x", "source": files, "files": {"lib/../../a": ""}},
            "source",
            "inside",
        ),
        ("matrix-runs", {"repros": ["repr"]}, "repros", "Did you mean repro?"),
        ("matrix-runs", {"repros": ["/etc/passwd"]}, "repros", "no repro is named"),
        ("matrix-runs", {"repros": ["repro"] * 1001}, "repros", "1000"),
        ("matrix-runs", {"torch": "9.9"}, "torch", "there is no torch 9.9"),
        ("matrix-runs", {"with": [wheel]}, "with", "URL"),
        ("matrix-runs", {"with": ["--index-url=x"]}, "with", "not a valid requirement"),
        ("matrix-runs", {"build": True}, "build", "unknown field"),
        ("bisections", {"repro": "repro", "repo": "/etc"}, "repo", "unknown field"),
        ("bisections", {"repro": "repro", "good": "x"}, "good", "not a version"),
        ("bisections", {"repro": "repro", "good": "2.8", "bad": "2.8.0"}, "bad", "both"),
        ("bisections", {"repro": "repro", "until": "x"}, "until", "lines"),
        ("bisections", {"repro": "repro", "match": "("}, "match", "regular expression"),
        ("bisections", {"repro": "repro", "skip": ["release"]}, "skip", "release"),
        ("bisections", {"repro": "repro", "package": "absent"}, "package", "no release"),
    ]:
        said = service.refusal("POST", path, body)
        assert said[0] == field, (body, said)
        assert words in said[1], (body, said)
    assert service.refusal("GET", "grid?limit=0")[0] == "limit"
    assert service.refusal("GET", "repros/absent", status=404)[0] == "name"
    assert service.refusal("GET", "absent", status=404)
    as_json = {"Content-Type": "application/json"}
    assert service.refusal("POST", "repros", data="{", headers=as_json, status=400)[0] == "body"
    assert service.refusal("POST", "repros", data="{}", status=400)[0] == "Content-Type"
    assert service.get("matrix-runs")["items"] == service.get("bisections")["items"] == []


def test_what_the_command_line_records_shows_in_a_filtered_and_paged_grid(history, script, serve):
    service, broken = serve("--no-worker"), history("...AAA")
    matrix([script(name="a"), script(name="b"), broken, script(name="z")], torch="2.7..2.9")
    assert service.get("grid")["cells"] == cli_json("show")["cells"]

    def shown(**parameters):
        page = service.get("grid", **parameters)
        names, versions = (sorted({c[key] for c in page["cells"]}) for key in ("repro", "version"))
        return " ".join(names + versions), page["next_after"], page["next_build_offset"]

    assert shown(limit=2, build_limit=2) == ("a b 2.8.0 2.9.1", "b", 2)
    assert shown(limit=2, after="b", build_offset=2) == ("repro z 2.7.1", None, None)
    assert shown(q="EP", version=["2.7", "2.9.1"]) == ("repro 2.7.1 2.9.1", None, None)
    assert (
        shown(outcome="fail", limit=1)[0]
        == shown(changes_only=True)[0]
        == "repro 2.7.1 2.8.0 2.9.1"
    )
    assert shown(changes_only=True, build_limit=2)[0] == shown(channel="nightly")[0] == ""
    assert shown(device="cuda")[0] == ""
    job = f"bisections/{bisect(broken, good='2.7', bad='2.8', until='release', steady=True).id}"
    assert [each["pin"] for each in service.get("bisections", status="done")["items"]] == [
        "torch<2.8.0"
    ]
    assert [event["event"] for event in service.events(job)] == ["end"]
    assert "command line" in service.refusal("POST", f"{job}/retry", status=409)[1]


def test_old_logs_expire_and_results_stay(index, script, serve):
    result = f"results/{only(matrix(script('print(1)'), torch='2.8')).id}"
    service = serve("--no-worker", log_days=1e-6, private="off")
    wait_until(
        lambda: requests.get(f"{service.url}/api/v1/{result}/log", timeout=9).status_code == 410
    )
    assert service.get(result)["outcome"] == "pass"
