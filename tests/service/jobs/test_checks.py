from tests.support.commands import wait_until
from tests.support.wheels import torch_wheel

METRIC = r"cost (\S+)"


def test_rest_takes_a_check_for_a_matrix_and_for_a_bisection(releases, serve):
    service = serve()
    service.add(releases("print('cost', VALUE)", [10, 10, 30]))
    run = service.outcome(service.begin("matrix-runs", torch="2.7", baseline="2.6", metric=METRIC))
    assert [(d["before"], d["after"], d["ratio"]) for d in run["differences"]] == [
        ("2.6.0", "2.7.1", 3)
    ]
    job = service.begin(
        "bisections", repro="repro", good="2.6", bad="2.7", until="release", steady=True
    )
    (change,) = service.outcome(job)["changes"]
    assert change["check"] == "output"
    assert change["difference"] == "@@ stdout\n-cost 10\n+cost 30"
    run = service.outcome(service.begin("matrix-runs", torch="2.6,2.7", check="warnings"))
    assert run["differences"] == []
    assert "warnings" in run["compared"]
    assert service.refusal("POST", "matrix-runs", {"check": "speed"})[0] == "check"
    assert (
        service.refusal("POST", "matrix-runs", {"torch": "2.7", "baseline": "9.9"})[0] == "baseline"
    )


def test_the_watch_bisects_a_slowdown_that_a_header_asks_about(releases, empty_index, serve):
    service = serve(watch="* * * * * *")
    service.add(releases("print('cost', VALUE)", [10], options=f"metric = '{METRIC}'"))
    wait_until(lambda: len(empty_index.requests) > 4)  # it has seen 2.6.0
    empty_index.add(
        torch_wheel("2.7.0", files={"torch/ops.py": "def op():\n    print('cost', 20)\n"})
    )
    wait_until(lambda: service.get("bisections", status="done")["items"], 120)
    (change,) = service.get("bisections")["items"][0]["changes"]
    assert change["check"] == "time"
    assert change["ratio"] == 2
    assert change["lines"][0]["file"] == "torch/ops.py"
