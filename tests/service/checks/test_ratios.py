import random

import pytest

from service.checks.ratios import Ratio, Size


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


def test_a_change_below_the_least_amount_is_none():
    assert [size(2, 0.01, 8, least=each) for each in (0.5, 5)] == [Size.LARGER, Size.SAME]


def test_one_disturbed_run_changes_nothing():
    assert Ratio.of([1.0] * 5, [1.0, 1.0, 9.0, 1.0, 1.0]).size(1.1) is Size.SAME
