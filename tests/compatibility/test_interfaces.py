import re

import pytest

import torchbisect
from tests.compatibility.record import COMMANDS
from tests.compatibility.snapshots import RELEASED, lost, recorded
from tests.support.commands import cli

_PROSE = ("description", "summary")
_LIMITS = ("required", "pattern", "maxLength", "minLength", "maxItems", "minItems", "enum")
_LIMITS += ("maximum", "minimum", "exclusiveMinimum", "exclusiveMaximum")


def contract(value):
    """Without prose. A parameter goes by its name, and an enum may gain values."""
    if isinstance(value, list):
        return list(map(contract, value))
    if not isinstance(value, dict):
        return value
    kept = {k: v for k, v in value.items() if not (k in _PROSE and isinstance(v, str))}
    if isinstance(kept.get("parameters"), list):
        kept["parameters"] = {each["name"]: each for each in kept["parameters"]}
    for key in ("enum", "required"):
        if isinstance(kept.get(key), list):
            kept[key] = dict.fromkeys(kept[key], True)
    return {key: contract(each) for key, each in kept.items()}


def new_limits(old, new, place=""):
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return []
    added = [
        key for key in new if key not in old and (key in _LIMITS or place.endswith("required"))
    ]
    inner = (new_limits(old[key], new[key], f"{place}/{key}") for key in old.keys() & new.keys())
    return [f"{place}/{key}" for key in added] + [each for some in inner for each in some]


def test_the_openapi_schema_loses_nothing_and_no_request_gains_a_limit(serve):
    old, new = contract(recorded(RELEASED, "openapi.json")), contract(serve().get("/openapi.json"))
    del old["info"]["version"]
    assert lost(old, new) == []
    for name in ("NewBisection", "NewMatrixRun", "NewRepro", "Source", "Upload"):
        assert new_limits(*(each["components"]["schemas"][name] for each in (old, new))) == []


def offered(text):
    """The arguments, the commands, and each flag with the form of its value."""
    usage = re.search(r"(?s)Usage: (.*?)\n\n", text)[1].split()
    return {*usage, *re.findall(r"(?m)^  (--[\w-]+(?: \S+)?|[a-z]+(?=  ))", text)}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_of_a_command_loses_nothing(command):
    before = offered(recorded(RELEASED)["help"][command])
    assert "--help" in before
    assert before - offered(cli(*command.split(), "--help").stdout) == set()


def test_the_python_names_and_their_attributes_remain(index, script):
    names = {
        "BadInputError",
        "Bisection",
        "Grid",
        "Outcome",
        "TorchbisectError",
        "bisect",
        "matrix",
    }
    assert names <= {*torchbisect.__all__} & {*dir(torchbisect)}
    assert issubclass(torchbisect.BadInputError, torchbisect.TorchbisectError)
    path = script("import torch\nassert torch.release < (2, 8)")
    run = {"with_": [], "runner": "venv", "device": "cpu", "python": None, "timeout": 60}
    run |= {"env": {}, "build": False, "fresh": False, "refresh": False, "cold": True}
    run |= {"exclude_newer": None, "project": None, "command": (), "test": None, "server": None}
    grid = torchbisect.matrix(repros=[path], torch="2.7,2.8", **run)
    search = {"good": "2.7", "bad": "2.8", "package": "torch", "torch": None, "repo": None}
    search |= {"nightly_package": None, "until": "release", "skip": ["nightly"], "match": None}
    search |= {"any_failure": False, "steady": True, "budget": 10}
    answer = torchbisect.bisect(repro=path, **search, **run)
    assert (type(grid), type(answer)) == (torchbisect.Grid, torchbisect.Bisection)
    assert (grid.exit_status, answer.exit_status, answer.pin) == (1, 0, "torch<2.8.0")
    cell, change = grid.cells[1], answer.changes[0]
    assert cell.result.outcome is torchbisect.Outcome.FAIL
    for thing, attributes in [
        (grid, "rows versions filled running of cells_in changes_in to_json"),
        (cell, "repro cached known_bad flaky version is_new_failure is_unexpected_pass expected"),
        (cell.result, "conditions failure signature log seconds graphs compiled_nothing id"),
        (cell.result.outcome, "is_failure is_evidence"),
        (grid.changes_in(grid.rows[0])[0], "direction before after last_pass"),
        (answer, "id status summary notes fixed newest tested ladder command request to_json"),
        (change.after, "is_flaky named detail"),
    ]:
        assert [name for name in attributes.split() if not hasattr(thing, name)] == []
