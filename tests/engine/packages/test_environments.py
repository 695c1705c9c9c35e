import platform
from pathlib import Path

import pytest

from tests.support.commands import cli, cli_json
from tests.support.wheels import torch_wheel, wheel
from torchbisect import bisect
from torchbisect.engine.trials.budget import Stop
from torchbisect.runners.common.errors import BadInputError, TorchbisectError


def publish(index, name, *versions, requires=()):
    for version in versions:
        files = {f"{name}/__init__.py": f"def major():\n    return {version[0]}\n"}
        index.add(wheel(name, version, files, requires))


def environments(good, bad):
    for side, text in (("good", good), ("bad", bad)):
        Path(f"{side}.txt").write_text("\n".join(text.split()))
    return {"good_env": "good.txt", "bad_env": Path("bad.txt")}


def moves(answer):
    return [(each.name, each.before, each.after) for each in answer.packages]


@pytest.mark.parametrize(("guilty", "most_runs"), [(["p2"], 5), (["p0", "p3"], 8)])
def test_the_guilty_packages_are_found_down_to_their_lines(index, script, guilty, most_runs):
    """The search among sixty packages is tested without runs, in test_moves.py."""
    names = [f"p{n}" for n in range(4)]
    for name in names:
        publish(index, name, "1.0", "1.1", "2.0")
    environments(
        *(" ".join(["torch==2.8.0", *(f"{n}=={v}" for n in names)]) for v in ("1.0", "2.0"))
    )
    repro = script(
        f"import {', '.join(guilty)}\nassert 1 in [{', '.join(f'{n}.major()' for n in guilty)}]"
    )
    flags = "--good-env", "good.txt", "--bad-env", "bad.txt", "--steady"
    answer = cli_json("bisect", repro, *flags)
    assert answer["packages"] == [
        {"name": n, "before": "1.1", "after": "2.0", "tied_to": []} for n in guilty
    ]
    assert answer["package_runs"] <= most_runs
    assert [c["lines"][0]["file"] for c in answer["changes"]] == [
        f"{n}/__init__.py" for n in guilty
    ]
    first = cli("show", answer["id"]).stdout.partition("\n")[0]
    assert first.startswith(
        "The difference in repro" if len(guilty) > 1 else f"{guilty[0]} 2.0 broke"
    )


def test_a_budget_that_ends_names_the_packages_that_are_left(index, script):
    for name in "ab":
        publish(index, name, "1.0", "2.0")
    ends = environments("a==1.0 b==1.0", "a==2.0 b==2.0")
    answer = bisect(script("import b\nassert b.major() == 1"), **ends, steady=True, budget=1e-9)
    assert answer.stopped is Stop.BUDGET
    assert moves(answer) == []
    assert "the cause among these: a, b." in cli("show", answer.id).stdout.replace("\n", " ")


def test_torch_moves_with_the_packages_that_are_tied_to_it(index, script):
    publish(index, "vision", "1.0", requires=["torch==2.6.0"])
    publish(index, "vision", "2.0", requires=["torch>=2.7"])
    publish(index, "other", "1.0", "2.0")
    ends = environments(
        "torch==2.6.0 vision==1.0 other==1.0 triton==3.2 private==1",
        "torch==2.9.1+cu126 vision==2.0 other==2.0 triton==3.5 private==2",
    )
    repro = script("import torch\nprint(torch.release < (2, 8))")
    answer = bisect(repro, **ends, steady=True, until="release")
    assert moves(answer) == [("torch", "2.7.1", "2.8.0")]
    assert answer.check == "output"
    assert "Moving torch alone" in answer.conclusion
    assert "were not tested: private" in " ".join(answer.notes)


def test_a_package_that_another_forces_to_move_is_the_one_named(index, script):
    publish(index, "a", "1.0")
    publish(index, "a", "2.0", requires=["z>=2"])
    publish(index, "z", "1.0", "2.0")
    ends = environments("a==1.0 z==1.0", "a==2.0 z==2.0")
    answer = bisect(script("import z\nassert z.major() == 1"), **ends, steady=True, until="release")
    assert moves(answer) == [("z", "1.0", "2.0")]


def test_a_removed_package_and_python_can_be_the_cause(index, script, other_python):
    publish(index, "extra", "1.0")
    ends = environments("torch==2.8.0 extra==1.0", "torch==2.9.0")
    repro = script("import importlib.util\nassert importlib.util.find_spec('extra')")
    assert moves(bisect(repro, **ends, steady=True, until="release")) == [("extra", "1.0", None)]

    own = platform.python_version().rpartition(".")[0]
    ends = environments(*(f"python={v}=0 pytorch=2.8.0=0" for v in (own, other_python)))
    repro = script(f"import sys\nassert sys.version.startswith('{own}.')")
    answer = bisect(repro, **ends, steady=True, until="release")
    assert moves(answer) == [("python", own, other_python)]
    assert answer.exit_status == 0


def test_dates_stand_for_the_dependencies_of_those_days(empty_index, script):
    empty_index.add(torch_wheel("2.8.0"), uploaded="2025-01-01")
    for version, day in (("1.0", "2025-01-01"), ("2.0", "2025-06-01")):
        empty_index.add(wheel("helper", version), uploaded=day)
    body = "import helper\nassert helper.__version__ == '1.0'"
    repro = script(body, header='dependencies = ["helper"]')
    answer = bisect(
        repro, good_env="2025-03-01", bad_env="2025-09-01", steady=True, until="release"
    )
    assert moves(answer) == [("helper", "1.0", "2.0")]


def test_environments_that_are_the_same_or_act_alike_say_so(index, script):
    with pytest.raises(BadInputError, match="do not differ in any version"):
        bisect(script(), **environments("torch==2.8.0", "Torch==2.8.0+cpu"))
    with pytest.raises(BadInputError, match="--bad-env is needed"):
        bisect(script(), good_env="good.txt")
    ends = environments("torch==2.8.0", "torch==2.9.0")
    answer = bisect(script(), **ends, check="exit", steady=True)
    assert answer.exit_status == 3
    assert "acts alike in both" in answer.summary
    with pytest.raises(TorchbisectError, match="Swap --good-env and --bad-env"):
        bisect(script("import torch\nassert torch.release > (2, 8, 0)"), **ends, steady=True)


def test_the_service_takes_the_text_of_the_files_and_never_a_path(index, script, serve):
    publish(index, "helper", "1.0", "2.0")
    environments("helper==1.0", "helper==2.0")
    service = serve()
    service.add(script("import helper\nassert helper.major() == 1"))
    paths = {f"{side}_env": str(Path(f"{side}.txt").resolve()) for side in ("good", "bad")}
    assert service.refusal("POST", "bisections", {"repro": "repro", **paths})[0] == "good_env"
    assert service.refusal("POST", "matrix-runs", {"interpreter": ["python"]})[0] == "interpreter"
    texts = {"good_env": "helper==1.0", "bad_env": "helper==2.0"}
    job = service.begin("bisections", repro="repro", **texts, steady=True, until="release")
    answer = service.outcome(job)
    assert answer["packages"] == [
        {"name": "helper", "before": "1.0", "after": "2.0", "tied_to": []}
    ]
    assert "Moving helper alone" in service.get(f"/bisections/{answer['id']}")
    assert '<textarea id="good_env"' in service.get("/new/bisection")
