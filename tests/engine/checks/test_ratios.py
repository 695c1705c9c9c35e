import random
from dataclasses import replace

import pytest

from torchbisect.engine.checks.check import CheckOptions
from torchbisect.engine.checks.choice import cost_check
from torchbisect.engine.checks.ratios import Ratio, Size, critical_t
from torchbisect.runners.results.measurements import Measurements, Sample
from torchbisect.runners.results.result import Outcome, Result


def size(factor, noise, count, seed=0, least=0):
    dice = random.Random(seed)
    base, other = ([f * dice.lognormvariate(0, noise) for _ in range(count)] for f in (1, factor))
    return Ratio.of(base, other).size(1.1, least)


@pytest.mark.parametrize(
    ("factor", "noise", "expected"),
    [
        (1.2, 0.01, Size.LARGER),
        (1 / 1.2, 0.01, Size.SMALLER),
        (1.03, 0.01, Size.SAME),
        (1, 0, Size.SAME),
        (1.2, 0.5, Size.UNDECIDED),
        (1, 0.5, Size.UNDECIDED),
    ],
)
def test_a_ratio_is_decided_only_when_its_interval_allows(factor, noise, expected):
    assert size(factor, noise, 8) is expected


@pytest.mark.parametrize(
    ("degrees", "in_tables"), [(1, 63.657), (2, 9.925), (3, 5.841), (10, 3.169), (29, 2.756)]
)
def test_students_t_agrees_with_the_tables(degrees, in_tables):
    assert critical_t(degrees) == pytest.approx(in_tables, abs=0.001)


def test_one_pair_of_runs_decides_nothing():
    assert Ratio.of([1.0], [5.0]).size(1.1) is Size.UNDECIDED


def test_a_change_below_the_least_amount_is_none():
    assert [size(2, 0.01, 8, least=each) for each in (0.5, 5)] == [Size.LARGER, Size.SAME]


def test_inside_a_large_change_a_wide_interval_ends_the_runs_but_hides_no_clear_step():
    wide, step = Ratio(1.01, 0.8, 1.27, 1), Ratio(1.15, 1.12, 1.18, 1)
    assert wide.size(1.1) is Size.UNDECIDED
    assert wide.size(1.1, doubt=1.4) is Size.SAME
    assert step.size(1.1, doubt=1.4) is Size.LARGER


def test_one_disturbed_run_changes_nothing():
    assert Ratio.of([1.0] * 5, [1.0, 1.0, 9.0, 1.0, 1.0]).size(1.1) is Size.SAME


def test_a_small_sure_growth_does_not_end_the_runs_for_a_large_unsure_one():
    def needs_more(times):
        base = tuple(Sample(run_seconds=1, compile_seconds=0, peak_bytes=1 << 30) for _ in times)
        ours = tuple(replace(base[0], run_seconds=each, peak_bytes=3 << 29) for each in times)
        result = Result(None, Outcome.PASS, measurements=Measurements(ours, (), "base", base))
        return cost_check(CheckOptions(name="auto")).needs_more_runs(result)

    assert needs_more([0.5, 0.5, 3, 3, 9, 9, 9])
    assert not needs_more([3] * 7)
    assert not needs_more([0.8, 0.8, 1, 1, 1, 1.3, 1.3])
