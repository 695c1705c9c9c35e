from collections import Counter

import pytest

from tests.compatibility.record import PAUSED, SCALE, publish
from tests.compatibility.snapshots import RELEASED, lost, recorded, restore_home
from tests.support.commands import cli, cli_json
from torchbisect.engine.store.rows import build_id
from torchbisect.engine.store.store import Store
from torchbisect.runners.builds.build import Build, File
from torchbisect.runners.builds.target import Target
from torchbisect.runners.common.hashing import content_hash
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.docker.dockerfile import read_dockerfile
from torchbisect.runners.environments.environment import Environment, Pin
from torchbisect.runners.repro.repro import repro_from_files
from torchbisect.runners.results.result import Conditions


@pytest.mark.parametrize("name", ["0001", "0004", RELEASED])
def test_a_recorded_home_shows_its_results_logs_and_bisection_as_before(name, tmp_path):
    restore_home(name, tmp_path / "home")
    for words, shown in recorded(name)["show"]:
        assert lost(shown, cli_json("show", *words)) == []
    assert "2.8.0" in cli("show", *words).stdout
    assert SCALE in cli("show", "--markdown", *words).stdout
    with Store(load_settings()) as store:
        stored = [r for name in store.repros.names() for r in store.results_of(name, 0, 10**6)]
        assert store.outcome_counts() == Counter(each.outcome for each in stored)
        assert {each.conditions.sandbox for each in stored} == {"none"}


@pytest.mark.parametrize("name", ["0004", RELEASED])
def test_the_unfinished_jobs_of_a_released_home_finish(empty_index, serve, tmp_path, name):
    restore_home(name, tmp_path / "home")
    publish(empty_index)
    jobs = recorded(name)["jobs"]
    service = serve()
    matrix, bisection = map(service.outcome, jobs)
    assert [(c["version"], c["outcome"]) for c in matrix["cells"]] == [
        ("2.7.1", "pass"),
        ("2.8.0", "fail"),
    ]
    assert (bisection["pin"], bisection["source"]) == ("torch<2.8.0", PAUSED)
    assert ": plan" not in service.log.read_text()  # the finished steps were not run again


def test_the_hashes_by_which_stored_things_are_found_stay_the_same():
    wheel = File("torch-2.8.0-py3-none-any.whl", "https://example.org/t.whl", "2.8.0", "ab" * 32)
    build = Build("torch", "2.8.0", "cpu", wheel)
    target = Target("3.11.7", "x86_64", "2.36")
    environment = Environment(build, target, (Pin("torch", wheel),))
    script = b'# /// script\r\n# dependencies = ["NumPy<2"]\r\n# ///\r\nif\xc2\xa01:\r\n\tpass\r\n'
    conditions = Conditions("revision", build, "3.11", "venv", "cpu", 300)
    dockerfiles = ["base", "build", "layer", "libraries", "source"]
    assert {
        "revision": repro_from_files("name", script, {}).revision,
        "build": build_id(build),
        "environment": environment.id,
        "conditions": content_hash(str(conditions)),
        "dockerfiles": content_hash([read_dockerfile(name) for name in dockerfiles]),
    } == {
        "revision": "c88e0e338ed2baeb8c60dc481842fb13",
        "build": "bf7c30f5216141f39ce4b68ab0a4c44d",
        "environment": "f570e1bf50ec6e61bfcd4830e2536ad3",
        "conditions": "fa0892169d731641f3345bf31091bd11",
        "dockerfiles": "746fbabf445acd1fa0cbd9d60aae136b",
    }
