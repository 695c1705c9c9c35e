from hypothesis import given
from hypothesis import strategies as st

from torchbisect.engine.search.steps import find_steps


def steps_of(levels):
    """None stands for a build that cannot be measured."""
    asked = set()

    def differs(a, b):
        asked.add((a, b))
        return None if None in (levels[a], levels[b]) else abs(levels[b] - levels[a]) >= 1

    return find_steps(0, len(levels) - 1, differs), asked


@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_every_step_up_is_found_and_was_compared_directly(rises):
    levels = [sum(rises[:n]) for n in range(len(rises) + 1)]
    found, asked = steps_of(levels)
    assert found == [(n, n + 1) for n, rise in enumerate(rises) if rise]
    assert asked >= set(found)


def test_one_step_among_32_builds_takes_few_comparisons():
    assert max(len(steps_of([0] * n + [1] * (32 - n))[1]) for n in range(1, 32)) <= 11


def test_builds_that_cannot_be_measured_widen_the_step():
    assert steps_of([0, 0, None, None, 1, 1])[0] == [(1, 4)]


def test_a_slow_rise_stays_one_wide_range():
    assert steps_of([0, 0.3, 0.6, 0.9, 1.2])[0] == [(0, 4)]
