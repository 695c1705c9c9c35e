"""Bisections of repros that exit 0. Times are printed or slept, with steps far above any noise."""

import pytest

from tests.support.commands import cli
from tests.support.costs import CALL
from tests.support.wheels import torch_wheel, wheel
from torchbisect import BadInputError, bisect
from torchbisect.engine.checks import time_and_memory
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.settings import load_settings

NOISY = """
import os, random, tempfile, time, torch
from torch.ops import op
print(torch.__version__, os.getpid(), id(op), tempfile.mkdtemp(), time.time(), *{"a", "b", "c"})
print(random.random(), os.urandom(4).hex(), end=" ")
op()
"""
METRIC = r"cost (\S+)"


@pytest.fixture
def few_rounds(monkeypatch):
    """A cost that is printed has no noise, so it shows in three rounds."""
    monkeypatch.setitem(time_and_memory._LEAST_ROUNDS, "time", 3)


def found(answer):
    return [(c.direction, c.before.version, c.after.version, c.check) for c in answer.changes]


def test_another_number_among_noise_is_followed_to_its_lines(releases):
    path = releases("print('loss', VALUE)", [0.5, 0.7], NOISY, ["2.7.1", "2.8.0"])
    answer = bisect(path, good="2.7", bad="2.8", steady=True)
    assert found(answer) == [("regression", "2.7.1", "2.8.0", "output")]
    (change,) = answer.changes
    assert [line.split()[-1] for line in change.difference.split("\n")[1:]] == ["0.5", "0.7"]
    assert change.lines[0].file == "torch/ops.py"
    assert change.proof == "both"
    assert change.ratio is None
    assert answer.pin == "torch<2.8.0"
    assert answer.fixed is False
    assert answer.notes == [
        "repro does not seed its random numbers, so torchbisect seeded them with 0."
    ]


def test_noise_alone_is_no_change_by_any_check(releases):
    path = releases("print('loss', VALUE)", [0.12345001, 0.12345004], NOISY, ["2.7.1", "2.8.0"])
    answer = bisect(path, good="2.7", bad="2.8", steady=True)
    assert answer.changes == []
    assert answer.exit_status == 3
    assert answer.notes[-1] == "2.7.1 and 2.8.0 do not differ in output, time or memory either."


def test_only_the_difference_between_the_two_ends_is_followed(releases):
    values = [(1, "a"), (1, "a"), (1, "b"), (2, "b"), (2, "a"), (2, "a")]
    path = releases("print(*VALUE)", values)
    answer = bisect(path, good="2.6", bad="2.9", until="release", steady=True)
    assert found(answer) == [("regression", "2.7.1", "2.8.0", "output")]
    everything = bisect(path, check="output", until="release")
    assert [change[:3] for change in found(everything)] == [
        ("changed", "2.7.0", "2.7.1"),
        ("changed", "2.7.1", "2.8.0"),
        ("changed", "2.8.0", "2.9.0"),
    ]
    assert everything.pin is None
    assert bisect(path, until="release").changes == []


def test_output_that_is_all_noise_gets_unknown_and_no_culprit(releases):
    path = releases("import os; print(os.urandom(8).hex())", [0, 0])
    answer = bisect(path, good="2.6", bad="2.7", check="output")
    assert answer.changes == []
    assert answer.conclusion == "It is unknown whether its output changes."
    assert "all of its output differs from run to run" in answer.notes[0]


def test_large_binary_output_is_compared_in_a_bounded_record(releases):
    body = "import sys; sys.stdout.buffer.write(b'\\xff' * 10**6 + bytes([VALUE]) + bytes(10**6))"
    (change,) = bisect(
        releases(body, [1, 2]), good="2.6", bad="2.7", until="release", steady=True
    ).changes
    assert "checksum" in change.difference
    assert len(change.difference) < 1000


def test_a_fix_of_output_is_found_for_another_package(index, script):
    for version, value in (("1.0", 100), ("2.0", 6)):
        index.add(wheel("lib", version, {"lib.py": f"def score():\n    return {value}\n"}))
    path = script("import torch, lib\nprint(lib.score())")
    answer = bisect(path, package="lib", torch="2.8", bad="1.0", good="2.0", steady=True)
    assert found(answer) == [("fix", "1.0", "2.0", "output")]
    assert answer.changes[0].lines[0].file == "lib.py"
    assert answer.pin == "lib>=2.0"


def test_a_slowdown_is_followed_to_its_lines_and_imports_do_not_count(empty_index, script):
    for version, work, at_import in (("2.7.1", 0.01, 0.5), ("2.8.0", 0.15, 0)):
        files = {"torch/late.py": f"import time\ntime.sleep({at_import})\n"}
        files["torch/ops.py"] = (
            f"import time\ndef op():\n    import torch.late\n    time.sleep({work})\n"
        )
        empty_index.add(torch_wheel(version, files=files))
    answer = bisect(script(CALL), good="2.7", bad="2.8", steady=True)
    assert found(answer) == [("regression", "2.7.1", "2.8.0", "time")]
    (change,) = answer.changes
    assert change.ratio > 2
    assert change.interval[0] <= change.ratio <= change.interval[1]
    assert change.lines[0].function == "op"
    assert change.difference is None


@pytest.mark.parametrize("runner", ["venv", pytest.param("docker", marks=pytest.mark.docker)])
def test_memory_is_the_peak_above_the_imports(empty_index, script, runner):
    for version, work, at_import in (("2.7.1", 40, 100), ("2.8.0", 80, 0)):
        ops = (
            f"KEPT = b'x' * ({at_import} << 20)\ndef op():\n    b'x' * (len('x') * {work} << 20)\n"
        )
        empty_index.add(torch_wheel(version, files={"torch/ops.py": ops}))
    flags = {"check": "memory", "until": "release", "runner": runner}
    (change,) = bisect(script(CALL), good="2.7", bad="2.8", **flags).changes
    assert change.check == "memory"
    assert change.quantity == "peak memory"
    assert round(change.ratio, 1) == 2


@pytest.mark.usefixtures("few_rounds")
def test_a_slowdown_in_two_steps_is_reported_as_two_with_their_sizes(releases):
    path = releases("print('cost', VALUE)", [10, 10, 15, 15, 30, 30])
    answer = bisect(path, good="2.6", bad="2.9", metric=METRIC, until="nightly")
    assert [(c.before.version, c.after.version, c.ratio) for c in answer.changes] == [
        ("2.7.0", "2.7.1", 1.5),
        ("2.8.0", "2.9.0", 2),
    ]
    assert answer.pin == "torch<2.7.1"
    assert answer.fixed is False
    output = cli("show", answer.id).stdout
    assert output.startswith("repro is 1.50 times slower on torch 2.7.1 than on 2.7.0.")
    assert "█" in output
    tolerant = bisect(path, good="2.6", bad="2.9", metric=METRIC, tolerance=0.6, until="release")
    assert [change.ratio for change in tolerant.changes] == [2]


@pytest.mark.usefixtures("few_rounds")
def test_the_header_asks_for_a_check_and_a_speed_up_is_a_fix(releases):
    path = releases("print('cost', VALUE)", [10, 10, 30, 10], options=f"metric = '{METRIC}'")
    answer = bisect(path, until="release")
    assert [
        (*change[:3], c.ratio) for change, c in zip(found(answer), answer.changes, strict=True)
    ] == [
        ("regression", "2.7.0", "2.7.1", 3),
        ("fix", "2.7.1", "2.8.0", 0.333),
    ]
    assert answer.pin == "torch!=2.7.1"


@pytest.mark.usefixtures("few_rounds")
def test_a_cost_is_narrowed_through_the_nightlies(releases):
    nightlies = [f"2.8.0.dev2025060{day}" for day in range(1, 6)]
    path = releases(
        "print('cost', VALUE)",
        [10, 10, 10, 10, 20, 20, 20],
        versions=["2.7.1", *nightlies, "2.8.0"],
    )
    (change,) = bisect(path, good="2.7", bad="2.8", metric=METRIC, until="nightly").changes
    assert change.before.version == nightlies[2]
    assert change.after.version == nightlies[3]
    assert change.ratio == 2


def test_the_times_of_a_build_come_from_several_warm_servers(releases):
    repro = "import os, torch\nprint('cost 1', os.getppid(), id(torch))"
    path = releases("pass", [0, 0], repro)
    assert bisect(path, good="2.6", bad="2.7.0", metric=METRIC).changes == []
    with Store(load_settings()) as store:
        result = max(store.results_of("repro"), key=lambda each: len(each.samples))
    for samples in (result.samples, result.measurements.baseline_samples):
        assert result.warm
        assert len(samples) == 7
        assert len({each.output for each in samples}) == 4


def test_a_cost_that_varies_too_much_gets_unknown(releases, tmp_path, monkeypatch):
    """Each second run of the bad build costs far more, and each other one far less."""
    monkeypatch.setattr("torchbisect.engine.checks.time_and_memory.MOST_ROUNDS", 12)
    count = f"with open('{tmp_path}/VALUE', 'a') as f:\n    f.write('x'); n = f.tell()"
    path = releases(f"{count}\nprint('cost', 4.0 ** (VALUE * (-1) ** n))", [0, 1])
    answer = bisect(path, good="2.6", bad="2.7", metric=METRIC, writable=tmp_path)
    assert answer.changes == []
    assert answer.conclusion == "It is unknown whether its metric changes."
    assert "after 12 runs its metric still varies too much" in answer.notes[0]


@pytest.mark.parametrize(
    ("metric", "problem"),
    [
        ("cost (", "is not a valid regular expression"),
        (r"cost \d", "has no group"),
        ("price (.)", "captures no number"),
    ],
)
def test_a_wrong_metric_gets_an_error_that_shows_the_output(releases, metric, problem):
    path = releases("print('cost', VALUE)", [5, 7])
    with pytest.raises(BadInputError, match=f"(?s){problem}.*printed this:\ncost 5"):
        bisect(path, good="2.6", bad="2.7", metric=metric)
